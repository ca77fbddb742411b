"""Which files and frames a user asked for, decided from headers alone."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.ingest.walk import FoundFile, Skipped, container_of, stamp_at, walk
from cbir.store.pictures.files import RECUT, Known
from cbir.store.querying import filters
from cbir.store.stacks.slices import FEWEST_WITHOUT_UID

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_SIZES = ("width", "height", "frames")


class Selection:
    """The files below `sources`, less those that match `exclude`, whose headers meet `where`.

    `slices` takes that many images of each series or multi-frame file, spread evenly about its middle.
    """

    def __init__(
        self,
        sources: Sources,
        exclude: str | Sequence[str] = (),
        where: filters.Where | None = None,
        slices: int | None = None,
    ) -> None:
        named = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
        if not all(isinstance(source, str | os.PathLike) for source in named):
            raise InputError("Give the paths of files or folders. To add an array, save it as a file first.")
        if "" in named:
            raise InputError("An empty path names no file or folder.")
        self.sources = [Path(source).expanduser().absolute() for source in named]
        if self.sources and not any(source.exists() or container_of(source) for source in self.sources):
            raise InputError(f"There is no file or folder {self.sources[0]}.")
        if slices is not None and (type(slices) is not int or slices < 1):
            raise InputError(f"slices must be a whole number from 1 up, not {slices!r}")
        self._exclude, self._slices = [exclude] if isinstance(exclude, str) else list(exclude), slices
        self._conditions = filters.conditions(where)
        if unknown := set(self._conditions) - {*images.SAFE_TAGS, *_SIZES}:
            known = ", ".join(sorted([*images.SAFE_TAGS, *_SIZES]))
            raise InputError(f"A header has no key {min(unknown)!r}. The known keys are: {known}.")
        self._folders = {str(source.resolve()) for source in self.sources if source.is_dir() or _zipped(source)}

    def files(self) -> Iterator[FoundFile | Skipped]:
        return walk(self.sources, self._exclude)

    def count(self) -> int:
        return sum(1 for _ in self.files())

    def covers(self, path: str) -> bool:
        """Whether a path is one of the sources, or lies below one."""
        return any(Path(path).is_relative_to(source.resolve()) for source in self.sources)

    def added_from(self, path: str) -> str:
        """The folder that the user named, against which a table's paths may be written."""
        folders = (folder for folder in self._folders if path.startswith(os.path.join(folder, "")))  # noqa: PTH118
        return max(folders, key=len, default=str(Path(path).parent))

    def frames(self, path: str, header: images.Header) -> Sequence[int]:
        """The frames to take of a file."""
        if self._slices:
            return self._sampled.get(path, [])
        return range(header.frames) if self._admits(header) else []

    def _admits(self, header: images.Header) -> bool:
        values = header.metadata | {key: getattr(header, key) for key in _SIZES}
        return all(condition.holds(values.get(key)) for key, condition in self._conditions.items())

    @cached_property
    def _sampled(self) -> dict[str, list[int]]:
        """A series lies in many files, so this reads every header first."""
        series: dict[object, list[tuple[str, images.Header]]] = defaultdict(list)
        for path in (file.path for file in self.files() if isinstance(file, FoundFile)):
            with contextlib.suppress(UnreadableError):
                if self._admits(header := images.inspect(path)):
                    series[images.series_key(path, header)].append((path, header))
        chosen = defaultdict(list)
        for files in series.values():
            for path, frame in sorted(_sample(files, self._slices or 0)):
                chosen[path].append(frame)
        return chosen


class Again(Selection):
    """The files of provisional images, where they are still what they were. It chooses no further frames."""

    def __init__(self, known: Sequence[Known]) -> None:
        super().__init__([])
        self._known = {each.path: each for each in known if not each.left or each.checksum.endswith(RECUT)}

    def files(self) -> Iterator[FoundFile]:
        for path, known in sorted(self._known.items()):
            with contextlib.suppress(OSError, UnreadableError):
                stamp = stamp_at(path)
                if (stamp and stamp == known.stamp) or images.checksum(path) == known.checksum.removesuffix(RECUT):
                    yield FoundFile(path, stamp)

    def count(self) -> int:
        return len(self._known)

    def added_from(self, path: str) -> str:
        return self._known[path].added_from

    def frames(self, path: str, header: images.Header) -> Sequence[int]:
        return ()


def _zipped(source: Path) -> bool:
    """Whether it is a ZIP file, or a folder in one."""
    return images.is_zip(source) if source.is_file() else bool(container_of(source)) and not images.exists(source)


def _sample(files: list[tuple[str, images.Header]], count: int) -> list[tuple[str, int]]:
    """Over the positions of the series' largest volume, and over its other frames only once those are used up."""
    files = sorted(files, key=lambda file: (file[1].position or 0, file[0]))
    frames = [(path, frame) for path, header in files for frame in range(header.frames)]
    volumes = images.find_volumes([place for _, header in files for place in places_of(header)])
    largest = [n for n in max((each.slices for each in volumes), key=len, default=()) if n is not None]
    chosen = spread(largest, count)
    chosen += spread(sorted(set(range(len(frames))) - set(largest)), count - len(chosen))
    return [frames[n] for n in chosen]


def spread(items: list[int], count: int) -> list[int]:
    """The middle one of each of `count` equal parts."""
    count = min(count, len(items))
    return [items[(2 * n + 1) * len(items) // (2 * count)] for n in range(count)]


def volumes_in(files: Sequence[tuple[images.Header, Collection[int]]]) -> list[list[tuple[int, int]]]:
    """The volumes that these frames of one series' files make: each as its files' positions here, with their frames."""
    frames = [(n, frame) for n, (_, chosen) in enumerate(files) for frame in chosen]
    first = files[0][0]
    fewest = 0 if first.identity.series or first.frames > 1 else FEWEST_WITHOUT_UID
    found = images.find_volumes([places_of(files[n][0])[frame] for n, frame in frames])
    return [
        [frames[name] for name in (*volume.slices, *volume.repeats) if name is not None]
        for volume in found
        if len(volume.slices) >= fewest
    ]


def places_of(header: images.Header) -> Sequence[images.Place | None]:
    """One for each frame."""
    return header.places or [None] * header.frames
