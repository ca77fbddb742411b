"""Outlining structures from a few examples, in pictures and volumes. Arrays go in and arrays come out."""

from cbir.outlining.carrying import Guide, carry
from cbir.outlining.grids import Scan
from cbir.outlining.outliner import Outline, Outliner, learn

VERSION = 4
"""Goes up whenever the same examples would give other outlines."""

__all__ = ["VERSION", "Guide", "Outline", "Outliner", "Scan", "carry", "learn"]
