"""Region descriptors that ignore orientation, and the matching of described trees, after Thies et al."""

from cbir.subtrees.comparison import MarkedTree, overlaps, whole_pairs, whole_score
from cbir.subtrees.model import MODEL
from cbir.subtrees.record import Record, Tree, describe

__all__ = ["MODEL", "MarkedTree", "Record", "Tree", "describe", "overlaps", "whole_pairs", "whole_score"]
