"""Headers and pictures of files, and the grey scale of a series."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from numbers import Integral
from pathlib import Path

from cbir.errors import InputError, UnreadableError
from cbir.images import label_maps
from cbir.images.formats import Reader, Source, opened
from cbir.images.frame import Frame
from cbir.images.geometry import Place
from cbir.images.header import Header
from cbir.images.picture import Picture, make_picture
from cbir.images.quiet import quietly
from cbir.images.scale import BLANK, Scale, measure, sample
from cbir.settings import Settings


def inspect(path: Source) -> Header:
    """A file's header. Raises UnreadableError for any file that its header shows `read` to refuse."""
    with opened(path) as (kind, reader), quietly(kind):
        return replace(reader.header, places=tuple(map(reader.place, range(reader.header.frames))))


def read(
    path: Source, settings: Settings, frames: Sequence[int] | None = None, scale: Scale | None = None
) -> Iterator[Picture]:
    """Decode a file's frames, or those asked for (counted from 0), one at a time.

    `path` may be a binary file object, which is read from its start and left open. `scale` is what `grey_scales` gave
    for the file. Without it, the slices of one file still share a scale, and a lone picture has its own.
    """
    with opened(path) as (kind, reader):
        count, named_as_mask = reader.header.frames, _is_named_as_mask(path)
        numbers = range(count) if frames is None else list(frames)
        for number in numbers:
            if not isinstance(number, Integral) or not 0 <= int(number) < count:
                known = "only frame 0" if count == 1 else f"frames 0 to {count - 1}"
                raise InputError(f"there is no frame {number!r}: the file has {known}")
        own_scale = cache(lambda group: _own_scale(kind, reader, group, named_as_mask))
        for number in map(int, numbers):
            with quietly(kind):
                place = reader.place(number)
                shared = scale or own_scale(_group(reader.header, place))
                picture = make_picture(reader.frame(number), settings, number, place, shared, named_as_mask)
            yield picture


def read_frame(path: Source, settings: Settings, frame: int, scale: Scale | None = None) -> Picture:
    """One frame of a file that a user named. Unlike those of `read`, its errors say which file."""
    try:
        (picture,) = read(path, settings, [frame], scale)
    except UnreadableError as error:
        name = path if isinstance(path, str | os.PathLike) else "The file"
        raise UnreadableError(f"{name} cannot be used: {error}") from error
    return picture


def series_key(path: str | os.PathLike[str], header: Header) -> Hashable:
    """Equal for the files of one series. Slices whose UIDs were emptied go by their folder. It holds raw ids."""
    who = header.identity
    if who.series:
        return who.issuer, who.patient, who.study, who.series
    if header.frames == 1 and any(place and not place.count for place in header.places):
        return who.issuer, who.patient or who.name, who.study, Path(path).parent
    return os.fspath(path)


def grey_scales(files: Sequence[tuple[Source, Header]]) -> list[Scale | None]:
    """For each file of one series, the scale to read it with, or None if it needs none from outside."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for n, (_, header) in enumerate(files):
        kinds = {_group(header, place) for place in header.places}
        if len(kinds) == 1 and None not in kinds and not header.hounsfield:
            groups[kinds.pop() if any(header.places) or header.frames == 1 else n].append(n)
    scales: list[Scale | None] = [None] * len(files)
    for members in groups.values():
        frames = [(n, frame) for n in members for frame in range(files[n][1].frames)]
        if len(frames) > 1:
            chosen = [frames[k] for k in sample([files[n][1].places[frame] for n, frame in frames])]
            named_as_mask = _is_named_as_mask(files[members[0]][0])
            with quietly("image"):
                scale = measure(_decoded(files, chosen), len(chosen), named_as_mask)
                scale = scale or measure(_decoded(files, frames), len(frames), named_as_mask)
            for n in members:
                scales[n] = scale
    return scales


def _group(header: Header, place: Place | None) -> Hashable:
    """What the frames that share a scale have in common, or None for a frame that shares none."""
    if place:
        return place.kind, place.shape
    return (None, (header.height, header.width)) if header.shares_scale else None


def _own_scale(kind: str, reader: Reader, group: Hashable, named_as_mask: bool) -> Scale | None:
    header = reader.header
    if group is None or header.frames == 1 or header.hounsfield:
        return None
    places = {n: place for n in range(header.frames) if _group(header, place := reader.place(n)) == group}
    numbers = list(places)
    chosen = [numbers[k] for k in sample(list(places.values()))]
    # A small mask may lie between the slices that are looked at first.
    for some in (chosen, numbers):
        if scale := measure(_readable(kind, reader, some), len(some), named_as_mask):
            return scale
    return Scale(skip=BLANK)


def _decoded(files: Sequence[tuple[Source, Header]], frames: list[tuple[int, int]]) -> Iterator[Frame]:
    for n, some in groupby(frames, key=lambda pair: pair[0]):
        with suppress(UnreadableError), opened(files[n][0]) as (kind, reader):
            yield from _readable(kind, reader, [frame for _, frame in some])


def _readable(kind: str, reader: Reader, numbers: list[int]) -> Iterator[Frame]:
    """A damaged frame is reported when its own turn comes."""
    for number in numbers:
        try:
            with quietly(kind):
                frame = reader.frame(number)
        except UnreadableError:
            continue
        yield frame


def _is_named_as_mask(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and label_maps.is_named_so(os.fspath(source))
