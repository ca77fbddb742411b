"""What adding did, or would do."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cbir.ingest.walk import Skipped
from cbir.store.writing import Replaced

if TYPE_CHECKING:
    from cbir.labels.attaching import LabelReport


@dataclass
class Report:
    """Counts are of images, not of files."""

    added: int = 0
    unchanged: int = 0
    moved: int = 0
    """Known images whose files were found at a new path. They keep their ids and labels."""
    left_out: int = 0
    """Those that `where` or `slices` did not choose."""
    replaced: list[Replaced] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    labels: "LabelReport | None" = None


@dataclass(frozen=True)
class Progress:
    """How far adding has come. `done` and `total` count files."""

    done: int
    total: int
    report: Report
