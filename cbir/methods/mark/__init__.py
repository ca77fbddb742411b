"""Dense alignment: where in another picture a marked structure lies, and how well it fits there."""

from cbir.methods.mark.finder import Finder
from cbir.methods.mark.geometry import Placement
from cbir.methods.mark.record import Places, Record, Sketch, describe

__all__ = ["Finder", "Placement", "Places", "Record", "Sketch", "describe"]
