"""What adding did, or would do."""

from dataclasses import dataclass, field

import cbir
from cbir.ingest.walk import Skipped
from cbir.store.pictures.files import Replaced


@dataclass
class Report:
    """Counts are of images, not of files."""

    added: int = 0
    unchanged: int = 0
    moved: int = 0
    """Known images whose files were found at a new path. They keep their ids and labels."""
    left_out: int = 0
    """Those that `where` or `slices` did not choose."""
    refreshed: int = 0
    """Of the unchanged and moved, those that were analysed again: after an upgrade, or on their series' grey scale."""
    volumes: int = 0
    """The volumes that were made, or made again with other slices."""
    replaced: list[Replaced] = field(default_factory=list)
    """Images that have left their paths, because other pictures are there now. They stay, with their labels."""
    skipped: list[Skipped] = field(default_factory=list)
    labels: "cbir.LabelReport | None" = None


@dataclass(frozen=True)
class Progress:
    """How far adding has come. `done` and `total` count files."""

    done: int
    total: int
    report: Report
