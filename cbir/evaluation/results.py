"""What an evaluation found, and how it prints."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cbir import printing
from cbir.evaluation.intervals import Estimate

RECALLS = tuple(step / 20 for step in range(21))
_INTERVALS = "In brackets are 95% intervals, from resampling whole patients and groups."


@dataclass(frozen=True)
class Scores:
    """How well a method finds images with the query's label."""

    queries: int
    p_at_1: Estimate
    p_at_k: Estimate
    map: Estimate
    precision: tuple[float, ...] = field(repr=False)
    """The mean precision on reaching each recall of 0, 0.05, ... 1."""
    classes: dict[str, "Scores"] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Identified:
    """Which image or volume a finding is about."""

    id: str
    """The image's, or that of the volume's middle slice."""
    path: str
    frame: int
    volume: str | None


@dataclass(frozen=True)
class Suspect(Identified):
    """An image or a volume whose label its nearest neighbours contradict."""

    label: str
    suggested: str
    against: int
    """How many of the neighbours have the suggested label."""
    agreeing: int
    """How many have the image's own."""
    confidence: float
    """The suggested label's lead over its own, from 0 to 1, as a share of the neighbours' weight."""

    @property
    def key(self) -> str:
        """What `Archive.accept_findings` and `Archive.dismiss_findings` know it by."""
        return f"suspect:{self.volume or self.id}:{self.suggested}"


@dataclass(frozen=True)
class Evaluation:
    k: int
    images: int
    queries: int
    groups: int
    """How many unrelated patients or groups the queries come from."""
    methods: dict[str, Scores]
    """By name, with "thumbnail" and "chance" last."""
    suspects: list[Suspect] = field(repr=False)
    volumes: int = 0
    """How many whole volumes the images make. Each is one query, and one result."""

    def __str__(self) -> str:
        figures = ["P@1", f"P@{self.k}", "mAP"]
        (first, best), chance = next(iter(self.methods.items())), self.methods["chance"]
        whole = f", with {self.volumes:,} whole volumes" if self.volumes else ""
        by_method = ([name, each.p_at_1, each.p_at_k, each.map] for name, each in self.methods.items())
        by_class = (
            [label, each.queries, each.p_at_1, each.p_at_k, each.map, f"{chance.classes[label].p_at_1.value:.3f}"]
            for label, each in best.classes.items()
        )
        suspects = ([s.id, s.label, s.agreeing, s.suggested, s.against, s.path] for s in self.suspects)
        parts = [
            f"{self.queries:,} queries of {self.groups:,} groups, among {self.images:,} labelled images{whole}.\n"
            + _INTERVALS,
            _table(["method", *figures], by_method),
            f"By label, for {first}:\n" + _table(["label", "queries", *figures, "chance"], by_class),
        ]
        if self.suspects:
            columns = ["id", "label", "agreeing", "suggested", "against", "path"]
            parts.append(f"Labels that the {self.k} nearest images most contradict:\n{_table(columns, suspects)}")
        return "\n\n".join(parts)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Draw each method's precision against its recall, to a PNG, PDF or SVG `file`."""
        from cbir.evaluation import plots

        curves = {f"{name} (mAP {each.map.value:.3f})": each.precision for name, each in self.methods.items()}
        plots.save(file, RECALLS, curves, "Recall", "Precision", f"{self.queries:,} queries, {self.images:,} images")


@dataclass(frozen=True)
class RegionScores:
    """How often a result's box overlaps an outline with the query's label, at an IoU of 0.5 and of 0.25."""

    queries: int
    p_at_k: Estimate
    p_at_k_loose: Estimate
    precision: tuple[float, ...] = field(repr=False)
    """P@k at each IoU of 0.05, 0.1, ... 1."""
    classes: dict[str, "RegionScores"] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class RegionEvaluation:
    k: int
    images: int
    outlined: int
    """How many of the images the table outlines. A result in any other counts as wrong."""
    queries: int
    methods: dict[str, RegionScores]
    """By name. "thumbnail" takes the same place in the images whose thumbnails are most alike."""
    unmatched: list[int]
    """The lines of the table that name no single image of those searched."""
    refused: dict[int, str]
    """The lines that could not be searched with, each with the reason. They count as finding nothing."""

    def __str__(self) -> str:
        figures = [f"P@{self.k} IoU>=0.5", f"P@{self.k} IoU>=0.25"]
        first, best = next(iter(self.methods.items()))
        by_method = ([name, each.p_at_k, each.p_at_k_loose] for name, each in self.methods.items())
        by_class = ([label, each.queries, each.p_at_k, each.p_at_k_loose] for label, each in best.classes.items())
        parts = [
            f"{self.queries:,} queries by box, among {self.images:,} images.\n{_INTERVALS}",
            _table(["method", *figures], by_method),
            f"By label, for {first}:\n" + _table(["label", "queries", *figures], by_class),
        ]
        if bare := self.images - self.outlined:
            parts.append(f"Images with no outline: {bare:,}. A result in one of them counts as wrong.")
        if self.unmatched:
            parts.append(f"Rows that name no single image: {len(self.unmatched):,}, from line {self.unmatched[0]}.")
        for line, reason in list(self.refused.items())[:1]:
            parts.append(f"Queries that were refused, and score 0: {len(self.refused):,}. Line {line}: {reason}")
        return "\n\n".join(parts)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Draw each method's precision against the overlap that is asked of a result, to a `file`."""
        from cbir.evaluation import plots

        curves = {name: each.precision for name, each in self.methods.items()}
        plots.save(file, RECALLS[1:], curves, "Least IoU", f"P@{self.k}", f"{self.queries:,} queries by box")


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(
        printing.table(columns, ([each if isinstance(each, int) else str(each) for each in row] for row in rows))
    )
