"""Tell a file's kind by its content, and read it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cbir.images.everyday import Reader
from cbir.images.header import Header
from cbir.images.picture import Picture, develop
from cbir.settings import Settings


def inspect(path: str | Path) -> Header:
    with Path(path).open("rb") as file:
        return Reader(file).header


def read(path: str | Path, settings: Settings, frames: Sequence[int] | None = None) -> Iterator[Picture]:
    with Path(path).open("rb") as file:
        yield develop(Reader(file).frame(0, settings))
