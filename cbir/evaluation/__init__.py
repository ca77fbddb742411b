"""Scoring the product on a user's own labels and outlines."""
