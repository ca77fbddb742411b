"""Patterns after Iakovidis et al.: windows, wavelet energies, EM, and the similarity of the clusters that result."""

from cbir.patterns.comparison import Coupling, contributions, similarity, transport_bound
from cbir.patterns.drawing import draw
from cbir.patterns.pattern import Pattern, capacity, describe, pattern_type, specimen_boxes
from cbir.patterns.vocabulary import MODEL, prototypes

__all__ = [
    "MODEL",
    "Coupling",
    "Pattern",
    "capacity",
    "contributions",
    "describe",
    "draw",
    "pattern_type",
    "prototypes",
    "similarity",
    "specimen_boxes",
    "transport_bound",
]
