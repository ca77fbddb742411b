"""Finding files and folders by what a table calls them: a path, the end of one, or a name."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

_MOST_BASES = 32
"""With more added folders than this, a path is no longer followed through the links of each."""
_TELLING_PARTS, _TELLING_LETTERS = 3, 8
"""An ending of so many parts, or a name so long, names a file wherever it lies."""
_PREFIXED = re.compile(r"[a-z]{1,12}[-_ ]?(\d+)")
SPLIT = re.compile(r"train(ing)?|test(ing)?|val(id|idate|idation)?|dev|holdout", re.IGNORECASE)


def portable(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/")


def below(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


class Places:
    """Some files, or some folders, each with the folder from which it was added. All paths are `portable`."""

    def __init__(self, added_from: Mapping[str, str], home: Path, files: bool) -> None:
        self._added_from, self._files = added_from, files
        self._real = cache(os.path.realpath)
        self.home = portable(self._real(home))
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        for path in added_from:
            tails = posixpath.basename(path).casefold(), _tail(path)
            for key in {*tails, *(map(_stem, tails) if files else ())}:
                self._by_tail[key].append(path)

    def __contains__(self, cell: str) -> bool:
        """Whether any has the name with which the cell ends. It is quick, and says yes too often."""
        return posixpath.basename(portable(cell).rstrip("/")).casefold() in self._by_tail

    def ending_in(self, wanted: str) -> set[str]:
        ending = "/" + wanted.lstrip("/")
        paths = self._by_tail.get(_tail(ending[1:]), [])
        return (
            {path for path in paths if path.endswith(ending)}
            or {path for path in paths if path.casefold().endswith(ending.casefold())}
            or {path for path in paths if self._files and _stem(path.casefold()).endswith(ending.casefold())}
        )

    def at_home(self, wanted: str) -> set[str] | None:
        """What a path from the table's folder leads to. Empty if that is not among these, None if it is not there."""
        return self._from(self.home, wanted)

    def in_added(self, wanted: str, endings: set[str]) -> set[str]:
        """Of those that end in a path, the ones that it reaches from an added folder, if there are such."""
        exact = {path for path in endings if path == f"{self._added_from[path].rstrip('/')}/{wanted}"}
        if endings or len(self._bases) > _MOST_BASES:
            return exact or endings
        return {path for base in self._bases for path in self._from(base, wanted) or ()}

    def beheaded(self, cells: Collection[str]) -> dict[str, set[str]]:
        """Matches for paths that begin with folders which this copy lacks: as few as will do, and as many in each."""
        parts = {cell: cell.lstrip("/").split("/") for cell in cells if cell in self}
        for lost in range(1, max(map(len, parts.values()), default=0)):
            rests = {cell: "/".join(each[lost:]) for cell, each in parts.items() if len(each) > lost}
            found = {
                cell: {path for path in self.ending_in(rest) if self._fits(path, rest, parts[cell][lost - 1])}
                for cell, rest in rests.items()
            }
            if any(found.values()):
                return found
        return {}

    def numbered(self, cells: Iterable[str]) -> dict[str, set[str]]:
        """Matches for ids that a name has behind a prefix: `s50000001`, `sub-01`."""
        return {cell: self._by_number[cell] for cell in cells if cell in self._by_number}

    def _fits(self, path: str, rest: str, lost: str) -> bool:
        start = "/".join(path.split("/")[: -rest.count("/") - 1])
        here = posixpath.basename(start)
        if SPLIT.fullmatch(lost) and SPLIT.fullmatch(here) and lost[:3].lower() != here[:3].lower():
            return False
        whole = not below(start, self._added_from[path]) or start == self.home
        return whole or rest.count("/") + 1 >= _TELLING_PARTS or len(_stem(rest.split("/")[-1])) >= _TELLING_LETTERS

    def _from(self, base: str, wanted: str) -> set[str] | None:
        folder, name = posixpath.split(wanted)
        place = f"{portable(self._real(os.path.join(base, folder))).rstrip('/')}/{name}"  # noqa: PTH118
        if place in self._added_from:
            return {place}
        if not (os.path.isfile if self._files else os.path.isdir)(place):  # Path's can raise.
            return None
        # Where the disk ignores letter case, the cell's may differ from the stored path's.
        target = portable(os.path.realpath(place)).casefold()
        return {path for path in self._by_tail.get(_tail(target), []) if path.casefold() == target}

    @cached_property
    def _bases(self) -> set[str]:
        return set(self._added_from.values())

    @cached_property
    def _by_number(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self._added_from:
            name = posixpath.basename(path).casefold()
            if number := _PREFIXED.fullmatch(_stem(name) if self._files else name):
                found[number[1]].add(path)
        return found


def _tail(path: str) -> str:
    """The name with its folder, since an export may hold thousands of files of one name."""
    return "/".join(path.casefold().split("/")[-2:])


def _stem(path: str) -> str:
    return re.sub(r"\.[a-z][a-z0-9]{1,4}(\.gz)?$", "", path)
