"""Which files and frames a user asked for, decided from headers alone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.ingest.walk import Found, Skipped, walk
from cbir.store import filters

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_SIZES = ("width", "height", "frames")


class Selection:
    """The files below `sources`, less those that match `exclude`, whose headers meet `where`.

    `slices` takes that many images, evenly spaced, of each series or multi-frame file.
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
        if self.sources and not any(source.exists() for source in self.sources):
            raise InputError(f"There is no file or folder {self.sources[0]}.")
        if slices is not None and (type(slices) is not int or slices < 1):
            raise InputError(f"slices must be a whole number from 1 up, not {slices!r}")
        self._exclude, self._slices = [exclude] if isinstance(exclude, str) else list(exclude), slices
        self._conditions = filters.conditions(where)
        if unknown := set(self._conditions) - {*images.SAFE_TAGS, *_SIZES}:
            known = ", ".join(sorted([*images.SAFE_TAGS, *_SIZES]))
            raise InputError(f"A header has no key {min(unknown)!r}. The known keys are: {known}.")
        self._folders = {str(source.resolve()) for source in self.sources if source.is_dir()}

    def files(self) -> Iterator[Found | Skipped]:
        return walk(self.sources, self._exclude)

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
        series: dict[object, list[tuple[float, str, int]]] = defaultdict(list)
        for path in (file.path for file in self.files() if isinstance(file, Found)):
            try:
                header = images.inspect(path)
            except UnreadableError:
                continue
            if self._admits(header):
                who = header.identity
                key = (who.issuer, who.patient, who.study, who.series) if who.series and header.frames == 1 else path
                series[key].append((header.position or 0, path, header.frames))
        chosen = defaultdict(list)
        for files in series.values():
            slices = [(path, frame) for _, path, frames in sorted(files) for frame in range(frames)]
            count = min(self._slices or 0, len(slices))
            for n in range(count):
                path, frame = slices[(2 * n + 1) * len(slices) // (2 * count)]
                chosen[path].append(frame)
        return chosen
