"""Remembering which frames were blank or label maps, so that adding again need not read them."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from more_itertools import map_reduce

_RULES = 1
"""Raise it when what counts as no image changes."""


class NoImages:
    """A cache, with a line for each finding. It holds no path, and losing it costs only a second reading."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / "no-images.jsonl" if folder else None

    def recall(self, path: str, version: str) -> tuple[int, dict[int, str]]:
        """A file's number of frames, or 0 if it is unknown, and the reason for each that is no image.

        `version` is the file's stamp or, if it has none, its checksum.
        """
        return self._known.get(_key(path, version), (0, {})) if self._known else (0, {})

    def remember(self, path: str, version: str, total: int, reasons: Mapping[int, str]) -> None:
        if self._file and reasons:
            line = json.dumps([_key(path, version), total, map_reduce(reasons, reasons.__getitem__)])
            with contextlib.suppress(OSError):
                self._file.parent.mkdir(mode=0o700, exist_ok=True)
                with self._file.open("a") as file:
                    file.write(f"\n{line}")

    @cached_property
    def _known(self) -> dict[str, tuple[int, dict[int, str]]]:
        known: dict[str, tuple[int, dict[int, str]]] = {}
        with contextlib.suppress(OSError):
            for line in self._file.read_bytes().splitlines() if self._file else ():
                with contextlib.suppress(ValueError, TypeError, AttributeError):  # A kill may have cut it short.
                    key, total, reasons = json.loads(line)
                    frames = {frame: reason for reason, frames in reasons.items() for frame in frames}
                    known.setdefault(key, (total, {}))[1].update(frames)
        return known


def in_words(total: int, reasons: Mapping[int, str]) -> str:
    """Why a file, or some of it, was skipped."""
    said = "; ".join(dict.fromkeys(reasons.values()))
    return said if len(reasons) == total else f"{len(reasons):,} of its {total:,} frames: {said}"


def _key(path: str, version: str) -> str:
    return hashlib.sha256(f"{_RULES} {version} {path}".encode()).hexdigest()[:32]
