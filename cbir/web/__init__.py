"""The explorer: a JSON API over `Archive`, and the page that uses it."""
