"""Outlines in files: reading them onto an image's grid, and writing them on it."""
