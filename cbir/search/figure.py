"""Pictures of a query with its results, and of a volume."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
from PIL import Image

from cbir.errors import InputError
from cbir.methods.contract import Box, Mark
from cbir.search import grid
from cbir.store.pictures import files, reading
from cbir.store.stacks import volumes
from cbir.store.store import Store

if TYPE_CHECKING:
    from cbir.search.hits import Hit, Search
    from cbir.search.volumes import Sliced

MOST = 47
"""The most results that are drawn."""
_COLUMNS = 6
_SHEET = 18
"""The most slices on a volume's sheet."""
_SHOWN_REGIONS = 60
_PLANES = ("axial", "coronal", "sagittal")
_BACKGROUND, _TEXT, _QUERY, _FOUND = "#101418", "#e6e9ec", "#4cc2ff", "#ffb238"


def sheet(search: "Search", hits: Sequence["Hit"], paths: bool) -> Figure:
    shown, query = hits[:MOST], search.like[0]
    columns = min(_COLUMNS, len(shown) + 1)
    rows = len(shown) // columns + 1
    figure = _figure(2.2 * columns, 3 * rows)
    panels = _panels(figure, rows, columns)
    owners = volumes.with_ids(search.store, [hit.volume for hit in shown if hit.volume])
    axes = {name: owner.grid.upright.axes.index(owner.grid.axis) for name, owner in owners.items()}
    name = Path(query.path).name if paths and query.path else query.id or ""
    if query.volume:
        _draw_volume(panels[0], query.volume, query.example.mark, next(iter(axes.values()), None), name)
    else:
        frame = query.query.frame if query.query.frame is not None else _frame(search.store, query.source)
        mark, caption = query.example.mark, f"Query\n{name}\n{'' if frame is None else f'frame {frame}'}"
        preview = _decoded(query.example.features.blob("preview"))
        _draw(panels[0], preview, caption, mark.box if mark else None, mark.mask if mark else None, _QUERY)
    for rank, (panel, hit) in enumerate(zip(panels[1:], shown, strict=False), 1):
        box, mask = (hit.working_box, hit.working_mask) if hit.box else (None, None)
        if hit.slices is None:
            where = "" if (frame := _frame(search.store, hit)) is None else f", frame {frame}"
        else:
            where = f", frames {hit.slices[0]}-{hit.slices[-1]}"
            box, mask = _cut(box, mask, axes.get(hit.id, 0)) if box else (None, None)
        label = "|".join(map(str, hit.label)) if isinstance(hit.label, list) else str(hit.label or "")
        caption = f"{rank}.  {hit.score:.3f}  {label[:20]}\n{Path(hit.path).name if paths else hit.id}"
        _draw(panel, _decoded(hit.preview()), f"{caption}\nconfidence {hit.confidence:.2f}{where}", box, mask)
    return figure


def _frame(store: Store, image: Any) -> int | None:
    """What `frame=` calls a stored image, if it is one of several in its file or a slice of a series."""
    if not isinstance(image, reading.Image):
        return None
    if any(known.frames > 1 for known in files.at_paths(store.connection, [image.path])):
        return image.frame
    owner = volumes.with_id(store, image.in_volume) if image.in_volume else None
    return owner.planes[owner.rows.index(image.row)] if owner and image.row in owner.rows else None


def _draw_volume(panel: Axes, volume: "Sliced", mark: Mark | None, axis: int | None, name: str) -> None:
    """It is cut through its middle, or its mark's, in the plane of the results."""
    axis = volume.axis if axis is None or volume.directions is None else axis
    level = (mark.box[2 - axis] + mark.box[5 - axis]) / 2 if mark else 0.5
    if axis == volume.axis:
        place = volume.nearest(level)
        picture, where = _decoded(volume.preview(place)), f"a volume, frame {volume.planes[place]}"
    else:
        picture, where = volume.picture(axis, level), f"a volume, {_PLANES[axis]} cut"
    box, mask = _cut(mark.box, mark.mask, axis) if mark else (None, None)
    _draw(panel, picture, f"Query\n{name}\n{where}", box, mask, _QUERY)


def _cut(box: Box, mask: NDArray[np.bool_] | None, axis: int) -> tuple[Box, NDArray[np.bool_] | None]:
    """A box and a mask in a volume, as they lie in the section through the box's middle."""
    from cbir.search.volumes import section

    corners = np.reshape(box, (2, 3))
    (left, top), (right, bottom) = np.delete(corners, 2 - axis, axis=1).tolist()
    flat = (left, 1 - bottom, right, 1 - top) if axis else (left, top, right, bottom)
    return flat, None if mask is None else section(mask, axis, corners[:, 2 - axis].mean())


def of_volume(volume: "Sliced") -> Figure:
    """Three planes through its middle, plain and with its 3-D regions, and then a sheet of its slices."""
    from cbir.search.volumes import section, spread

    places = spread(len(volume.planes), _SHEET).tolist()
    rows = -(-len(places) // _COLUMNS)
    figure = _figure(2.2 * _COLUMNS, 2 * 3.6 + 2.3 * rows)
    above, below = figure.subfigures(
        2, 1, height_ratios=[2 * 3.6, 2.3 * rows], facecolor=_BACKGROUND, squeeze=False
    ).flat
    planes, labels = _panels(above, 2, 3), volume.regions.partition(count=_SHOWN_REGIONS)
    for axis, name in enumerate(_PLANES if volume.directions is not None else ("first", "second", "third")):
        picture = volume.picture(axis, 0.5)
        _draw(planes[axis], picture, f"{name} plane")
        _draw(planes[3 + axis], _coloured(picture, section(labels, axis, 0.5)), "its 3-D regions")
    for panel, place in zip(_panels(below, rows, _COLUMNS), places, strict=False):
        _draw(panel, _decoded(volume.preview(place)), f"frame {volume.planes[place]}")
    return figure


def _coloured(grey: NDArray[np.uint8], labels: NDArray[np.integer]) -> NDArray[np.uint8]:
    numbers = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    colours = colormaps["tab20"](grid.resample(numbers, *grey.shape) % 20)[..., :3]
    return (colours * (0.35 * 255 + 0.65 * grey[..., None])).astype(np.uint8)


def _figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=110, facecolor=_BACKGROUND)
    figure.set_layout_engine("constrained", h_pad=0.12)
    return figure


def _panels(figure: Any, rows: int, columns: int) -> Sequence[Axes]:
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for panel in panels:
        panel.set_axis_off()
    return panels


def _decoded(jpeg: bytes) -> NDArray[np.uint8]:
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))


def _draw(
    panel: Axes,
    picture: NDArray[np.uint8],
    caption: str,
    box: Box | None = None,
    mask: NDArray[np.bool_] | None = None,
    colour: str = _FOUND,
) -> None:
    height, width = picture.shape[:2]
    panel.imshow(picture, "gray", vmin=0, vmax=255, extent=(0, width, height, 0))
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
