"""Patterns after Iakovidis et al.: windows, wavelet energies, EM, and the similarity of the clusters that result."""

from cbir.patterns.pattern import Pattern, capacity, describe, pattern_type, specimen_boxes
from cbir.patterns.comparison import Coupling, contributions, similarity, transport_bound

__all__ = [
    "Coupling",
    "Pattern",
    "capacity",
    "contributions",
    "describe",
    "pattern_type",
    "similarity",
    "specimen_boxes",
    "transport_bound",
]
