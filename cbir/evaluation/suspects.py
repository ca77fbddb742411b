"""The images whose labels their nearest neighbours most contradict."""

from collections import Counter

from cbir.evaluation.results import Suspect
from cbir.search import vectors
from cbir.search.cohort import Cohort

MOST = 20


def find(cohort: Cohort, k: int) -> list[Suspect]:
    """Those where another label has the widest lead among the `k` nearest of other patients; the closer, the sooner."""
    found = []
    everyone = vectors.of_rows(cohort.snapshot)
    for row, nearest, cosines in cohort.nearest(everyone, k, other_patients=True, per_series=1):
        image = cohort.images[row]
        votes = Counter(str(cohort.images[near].label) for near in nearest.tolist())
        agreeing = votes.pop(str(image.label), 0)
        for suggested, against in votes.most_common(1):
            if against > agreeing:
                suspect = Suspect(image.id, image.path, image.frame, str(image.label), suggested, against, agreeing)
                found.append((against - agreeing, float(cosines.mean()), suspect))
    return [suspect for *_, suspect in sorted(found, key=lambda each: each[:2], reverse=True)[:MOST]]
