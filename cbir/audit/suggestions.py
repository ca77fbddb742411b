"""A label for each image that has none, with a confidence that the labelled ones have put to the test."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cbir.evaluation.suspects import LabelVotes, leading, matrix

_FEWEST = 5
"""The least number of right votes, and of wrong ones, from which a confidence is learned."""


def suggest(
    votes: LabelVotes, tested: LabelVotes, labels: Sequence[list[str]]
) -> tuple[list[str], NDArray[np.float64]]:
    """Each query's leading label and its confidence. `tested` are the votes on images whose `labels` are known."""
    from sklearn.linear_model import LogisticRegression

    winners, shares = leading(votes.shares)
    tried, tried_shares = leading(tested.shares)
    voted = tried_shares > 0
    right = (matrix(labels, tested.names)[np.arange(len(tried)), tried] > 0)[voted]
    confidences = shares * (right.sum() + 1) / (len(right) + 2)
    if min(right.sum(), (~right).sum()) >= _FEWEST:
        model = LogisticRegression(C=10).fit(_evidence(tried_shares, tested.closest)[voted], right)
        confidences = model.predict_proba(_evidence(shares, votes.closest))[:, 1]
        # The labelled images say nothing of a vote that is weaker than any of theirs, such as one on a stranger.
        confidences *= np.minimum(shares / np.percentile(tried_shares[voted], 2), 1)
    return [votes.names[n] for n in winners], confidences


def _evidence(shares: NDArray[np.float64], closest: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.column_stack([np.log((shares + 0.02) / (1.02 - shares)), closest])
