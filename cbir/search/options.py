"""How a search is asked to rank, narrow and cut."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from cbir.errors import InputError
from cbir.store.querying.filters import Where

MAX_K = 10_000


@dataclass(frozen=True)
class Options:
    k: int = 10
    method: str | None = None
    coupling: str | None = None
    where: Where | None = None
    other_patients: bool | Literal["first"] = False
    per_series: int | None = 1
    min_score: float = 0.0
    within: str | None = None
    min_confidence: float = 0.0
    without: Any = ()

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or not 1 <= self.k <= MAX_K:
            raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {self.k!r}")
        if not isinstance(self.per_series or 0, Integral) or (self.per_series or 0) < 0:
            raise InputError(f"per_series must be a whole number, or None or 0 for no limit, not {self.per_series!r}")
        if isinstance(self.other_patients, str) and self.other_patients != "first":
            raise InputError(f'other_patients is True, False or "first", not {self.other_patients!r}')
        for name in ("min_score", "min_confidence"):
            if not isinstance(least := getattr(self, name), Real) or not 0 <= least <= 1:
                raise InputError(f"{name} must lie from 0 to 1, not {least!r}")

    @property
    def unwanted_ids(self) -> list[str]:
        one = isinstance(self.without, str) or hasattr(self.without, "id")
        return [str(getattr(each, "id", each)) for each in ([self.without] if one else self.without or ())]
