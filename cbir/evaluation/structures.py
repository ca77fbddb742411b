"""What Dice to expect of `segment`: each drawn outline is found again from the other examples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cbir import workers
from cbir.errors import InputError
from cbir.store.store import Store
from cbir.structures import anatomy, drafts, examples
from cbir.structures.examples import DrawnExample, Group

if TYPE_CHECKING:
    from cbir.outlining import Scan
    from cbir.structures.pixels import Soft

_MOST_FOLDS = 6
"""With more patients than this, several are left out at a time, since each fold learns anew."""
_Shown = tuple["Scan", dict[str, "Soft"]]


@dataclass(frozen=True)
class LeftOut:
    """How well one drawn outline was found without it."""

    id: str
    name: str
    path: str
    dice: float
    confidence: float | None
    """What the outliner expected, or None if it found nothing."""
    size_error: float
    """The found area or volume over the drawn one, less 1."""


@dataclass(frozen=True)
class StructureEvaluation:
    """It errs on the low side, since `segment` learns from one example more."""

    outlines: list[LeftOut]
    """The worst first."""
    too_few: list[str]
    """The names that are drawn on one patient only, or only carried from a slice, and so cannot be scored."""

    @property
    def dice(self) -> dict[str, float]:
        """The mean for each name."""
        return {name: float(np.mean([each.dice for each in own])) for name, own in self._by_name().items()}

    def _by_name(self) -> dict[str, list[LeftOut]]:
        names = sorted({each.name for each in self.outlines})
        return {name: [each for each in self.outlines if each.name == name] for name in names}

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        return {"dice": self.dice, "outlines": list(map(asdict, self.outlines)), "too_few": self.too_few}

    def __str__(self) -> str:
        width = max(map(len, ["structure", *self.dice]))
        lines = ["Each drawn outline, found from the other patients' outlines:", ""]
        lines.append(f"{'structure':{width}}  examples  Dice  worst  size error")
        for name, own in self._by_name().items():
            error = np.median([each.size_error for each in own])
            lines.append(f"{name:{width}}  {len(own):8}  {self.dice[name]:.2f}  {own[0].dice:5.2f}  {error:+10.1%}")
        if self.too_few:
            lines.append(f"\nDraw these whole on a second patient to score them: {', '.join(self.too_few)}.")
        return "\n".join(lines if self.outlines else lines[3:]).strip()


@dataclass(frozen=True)
class _Fold:
    taught: list[_Shown]
    tested: list[_Shown]
    results: list[dict[str, LeftOut]]
    """For each that is tested, by name: the result if nothing is found."""


def evaluate(store: Store, names: str | Sequence[str] | None, progress: bool | workers.Listener) -> StructureEvaluation:
    drafts.refresh(store)
    wanted = None if names is None else anatomy.expanded(store, names)
    groups = examples.groups(store, wanted)
    if not groups:
        raise InputError("There is no outline to leave out. Outline a few pictures or volumes with `annotate` first.")
    folds = [fold for group in groups for fold in _folds(group, group.load(store), wanted)]
    results = workers.mapped(_score, folds, progress=progress, title="Leaving out", unit="folds")
    outlines = sorted((each for _, scored in results for each in scored), key=lambda each: (each.dice, each.id))
    shown = {name for group in groups for name in group.shown if wanted is None or name in wanted}
    return StructureEvaluation(outlines, sorted(shown - {each.name for each in outlines}))


def _folds(group: Group, loaded: list[DrawnExample], wanted: Sequence[str] | None) -> Iterator[_Fold]:
    """A patient's examples are left out together. Only what was wholly drawn is scored."""
    patients = defaultdict(list)
    for example in loaded:
        patients[example.stored.patient or example.stored.id].append(example)
    for start in range(_MOST_FOLDS):
        tested = [example for own in list(patients.values())[start::_MOST_FOLDS] for example in own]
        taught = [example for example in loaded if not any(example is other for other in tested)]
        known = {name for example in taught for name, mask in example.masks.items() if mask.any()}
        results = [
            {
                name: LeftOut(entry.id, name, example.stored.path, 0.0, None, -1.0)
                for name in known & set(example.masks) & set(wanted or known)
                if (entry := group.shown[name][example.stored.id]).present and not entry.model_labelled
            }
            for example in tested
        ]
        if any(results):
            yield _Fold(
                [(each.scan, each.masks) for each in taught], [(each.scan, each.masks) for each in tested], results
            )


def _score(fold: _Fold) -> list[LeftOut]:
    """A worker's job."""
    from cbir.outlining import learn

    outliner, scored = learn(*zip(*fold.taught, strict=True)), []
    for (scan, masks), results in zip(fold.tested, fold.results, strict=True):
        found = outliner.outline(scan) if results else {}
        for name, result in results.items():
            if name in found:
                ours, drawn = found[name].soft > 0.5, masks[name]
                dice = 2 * drawn[ours].sum() / (ours.sum() + drawn.sum())
                error = ours.sum() / drawn.sum() - 1
                result = replace(result, dice=float(dice), confidence=found[name].confidence, size_error=float(error))
            scored.append(result)
    return scored
