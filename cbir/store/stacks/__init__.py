"""Volumes and their slices in the graph."""
