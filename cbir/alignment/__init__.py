"""Dense alignment: where in another picture a marked structure lies, and how well it fits there."""

from cbir.alignment.finder import Finder
from cbir.alignment.geometry import Placement
from cbir.alignment.record import Places, Record, Sketch, describe

__all__ = ["Finder", "Placement", "Places", "Record", "Sketch", "describe"]
