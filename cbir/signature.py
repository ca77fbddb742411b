"""The default search's vector for pictures that are in no archive."""

from cbir.methods import registry
from cbir.methods.whole import describe
from cbir.settings import Settings

__all__ = ["MODEL", "describe"]

MODEL = registry.version("signature", Settings())
"""Vectors of two versions cannot be compared."""
