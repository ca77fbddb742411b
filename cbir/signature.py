"""The default search's vector for pictures that are in no archive."""

from cbir.methods.whole import MODEL, describe

__all__ = ["MODEL", "describe"]
