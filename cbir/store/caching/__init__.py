"""The columns that searches scan, kept in mapped files."""
