"""The patterns of Iakovidis et al. for pictures that are in no archive."""

from cbir.methods.pattern import Pattern, describe, draw, similarity

__all__ = ["Pattern", "describe", "draw", "similarity"]
