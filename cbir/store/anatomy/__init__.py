"""Structures and concepts in the graph."""
