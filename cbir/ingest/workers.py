"""Until Archive calls `adding.add`."""

from cbir.workers import Workers as Workers
