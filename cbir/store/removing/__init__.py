"""Taking images out, and erasing their traces."""
