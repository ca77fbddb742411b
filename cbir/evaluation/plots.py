"""One curve for each method."""

import os
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from cbir.search import figure

_BASELINES = {"thumbnail": "--", "chance": ":"}


def save(
    file: str | os.PathLike[str],
    x: Sequence[float],
    curves: Mapping[str, Sequence[float]],
    across: str,
    up: str,
    title: str,
) -> None:
    sheet = Figure(figsize=(6.4, 4.8), dpi=120, layout="constrained")
    axes = sheet.subplots()
    for name, y in curves.items():
        dashes = _BASELINES.get(name.split()[0])
        axes.plot(x, y, label=name, linestyle=dashes or "-", color="0.4" if dashes else None, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up, title=title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.save(sheet, file)
