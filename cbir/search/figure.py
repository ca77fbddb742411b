"""A query and its results as one picture."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
from PIL import Image

from cbir.errors import InputError
from cbir.methods.contract import Box
from cbir.search import grid

if TYPE_CHECKING:
    from cbir.search.hits import Hits

MOST = 47
"""The most results that are drawn."""
_COLUMNS = 6
_BACKGROUND, _TEXT, _QUERY, _FOUND = "#101418", "#e6e9ec", "#4cc2ff", "#ffb238"


def sheet(hits: "Hits", paths: bool) -> Figure:
    shown = hits[:MOST]
    columns = min(_COLUMNS, len(shown) + 1)
    rows = len(shown) // columns + 1
    figure = Figure(figsize=(2.2 * columns, 2.7 * rows), dpi=110, facecolor=_BACKGROUND)
    figure.set_layout_engine("constrained", h_pad=0.12)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for panel in panels:
        panel.set_axis_off()
    example, path = hits.subject.example, hits.subject.path
    name = Path(path).name if paths and path else getattr(hits.subject.image, "id", "")
    place, outline = (example.mark.box, example.mark.mask) if example.mark else (None, None)
    _draw(panels[0], example.features.blob("preview"), f"Query\n{name}", place, outline, _QUERY)
    for rank, (panel, hit) in enumerate(zip(panels[1:], shown, strict=False), 1):
        caption = f"{rank}.  {hit.score:.3f}  {str(hit.label or '')[:20]}\n{Path(hit.path).name if paths else hit.id}"
        box = hit.box and grid.to_fractions(hit.box, hit.width, hit.height)
        _draw(panel, hit.preview(), caption, box, hit.working_mask if box else None, _FOUND)
    return figure


def _draw(panel: Axes, jpeg: bytes, caption: str, box: Box | None, mask: NDArray[np.bool_] | None, colour: str) -> None:
    picture = Image.open(io.BytesIO(jpeg)).convert("RGB")
    width, height = picture.size
    panel.imshow(picture, extent=(0, width, height, 0))
    if box:
        left, top, right, bottom = np.multiply(box, [width, height] * 2)
        panel.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=0.8, ls=":"))
    if mask is not None and mask.any():
        y, x = ((np.arange(-1, n + 1) + 0.5) * side / n for n, side in zip(mask.shape, (height, width), strict=True))
        panel.contour(x, y, np.pad(mask, 1), [0.5], colors=colour, linewidths=1.2)
    side = max(width, height)
    panel.set(xlim=((width - side) / 2, (width + side) / 2), ylim=((height + side) / 2, (height - side) / 2))
    panel.set_title(caption, color=_TEXT, fontsize=8.5, parse_math=False)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def rendered(figure: Figure) -> Image.Image:
    return Image.open(io.BytesIO(png(figure))).convert("RGB")


def save(figure: Figure | Image.Image, file: str | os.PathLike[str]) -> None:
    try:
        figure.savefig(file) if isinstance(figure, Figure) else figure.save(file)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write {file}: {getattr(error, 'strerror', None) or error}.") from error
