"""What an image's nearest labelled neighbours say that it shows, and the labels that they contradict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cbir.evaluation.results import Suspect
from cbir.search.cohort import Cohort, Item

_SHARPNESS = 6
"""A neighbour's weight is its cosine to this power."""
_DOUBT = 0.01
"""The weight that goes to no label, so that distant neighbours say little."""


def labels_of(value: Any) -> list[str]:
    return [] if value is None else [str(each) for each in (value if isinstance(value, list) else [value])]


@dataclass(frozen=True)
class LabelVotes:
    """A row for each query, and a column for each of `names`."""

    names: list[str]
    shares: csr_array
    """Of the neighbours' weight."""
    counts: csr_array
    closest: NDArray[np.float32]
    """The cosine of the nearest."""

    @classmethod
    def of(cls, places: NDArray[np.intp], cosines: NDArray[np.float32], labels: Sequence[list[str]]) -> "LabelVotes":
        """From each query's neighbours, as places in `labels`."""
        names = sorted({name for each in labels for name in each})
        query, column = np.nonzero(places >= 0)
        weights = np.maximum(cosines, 0.01) ** _SHARPNESS * (places >= 0)
        weights /= weights.sum(axis=1, keepdims=True) + _DOUBT
        tallies = (
            csr_array((each, (query, places[query, column])), (len(places), len(labels))) @ matrix(labels, names)
            for each in (weights[query, column], np.ones(len(query)))
        )
        return cls(names, next(tallies), next(tallies), cosines[:, 0])


def matrix(labels: Sequence[list[str]], names: list[str]) -> csr_array:
    """Which of the names each has."""
    numbers = {name: n for n, name in enumerate(names)}
    rows, columns = zip(*((n, numbers[name]) for n, each in enumerate(labels) for name in set(each)), strict=True)
    return csr_array((np.ones(len(rows)), (rows, columns)), (len(labels), len(names)))


def leading(shares: csr_array) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each row's largest column, and its value."""
    return np.ravel(shares.argmax(axis=1)), shares.max(axis=1).toarray().ravel()


def contradicted(votes: LabelVotes, labels: Sequence[list[str]]) -> list[tuple[int, str, int, int, float]]:
    """The worst first: a query, the label that leads instead, the counts for it and for its own, and the lead."""
    own = matrix(labels, votes.names)
    rivals, against = leading(votes.shares - votes.shares * own)
    lead = against - leading(votes.shares * own)[1]
    opposing, agreeing = votes.counts[np.arange(len(rivals)), rivals], leading(votes.counts * own)[1]
    return [
        (n, votes.names[rivals[n]], int(opposing[n]), int(agreeing[n]), float(lead[n]))
        for n in np.argsort(-lead, kind="stable").tolist()
        if lead[n] > 0 and opposing[n] > agreeing[n]
    ]


def among_labelled(cohort: Cohort, labelled: Sequence[Item], k: int) -> tuple[LabelVotes, list[Suspect]]:
    """The votes of each one's `k` nearest of other patients, and those whose labels they contradict."""
    stored = cohort.values("label")
    labels = [labels_of(stored[item.row]) for item in labelled]
    votes = LabelVotes.of(*cohort.nearest(labelled, labelled, k), labels)
    found = [
        Suspect(*named(cohort, labelled[n]), "|".join(labels[n]), suggested, against, agreeing, confidence)
        for n, suggested, against, agreeing, confidence in contradicted(votes, labels)
    ]
    return votes, found


def named(cohort: Cohort, item: Item) -> tuple[str, str, int, str | None]:
    """Its image's id, path and frame, and its volume's id."""
    image_id, path, frame = (cohort.values(key)[item.row] for key in ("id", "path", "frame"))
    return image_id, path, frame, item.volume.id if item.volume else None
