"""Which images the cells of one column name, when they are taken for one kind of key."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cbir.labels.candidates import Index, TableCandidates
from cbir.labels.paths import Places, below, portable
from cbir.store.people.pseudonyms import ALIASES, OWNERS

_WORLDWIDE = ("id", "study", "series", "instance")
"""Keys that no two collections share, so that the table's folder need not decide."""


@dataclass
class Match:
    column: str
    kind: str
    found: dict[str, list[int]] = field(default_factory=dict, repr=False)
    """By cell, the places of its candidates."""
    ambiguous: dict[str, str] = field(default_factory=dict, repr=False)
    """By cell, why it is not applied."""
    elsewhere: int = 0
    """How many cells name only images that lie outside the table's folder, and so were not applied."""

    def __bool__(self) -> bool:
        return bool(self.found or self.ambiguous)


class Matcher:
    """`home` is the table's folder."""

    def __init__(self, candidates: TableCandidates, home: Path) -> None:
        self._candidates, self._home = candidates, home

    def match(self, column: str, kind: str, cells: Collection[str]) -> Match:
        """`kind` is path, name, folder, numbered, id, a kind of identifier, or else any key of the images."""
        if kind in ("path", "name", "folder", "numbered"):
            return self._by_place(Match(column, kind), cells)
        if kind in (*OWNERS, *ALIASES):
            return self._by_identifier(Match(column, kind), cells)
        index = self._candidates.by_property(kind)
        return self._decide(Match(column, kind), {cell: index[cell] for cell in cells if cell in index}, lambda _: None)

    def may_be_places(self, cells: Iterable[str]) -> bool:
        return any(cell in self._files or cell in self._folders[0] for cell in cells)

    @cached_property
    def _files(self) -> Places:
        return self._candidates.files(self._home)

    @cached_property
    def _folders(self) -> tuple[Places, Index]:
        return self._candidates.folders(self._home)

    def _by_identifier(self, match: Match, cells: Collection[str]) -> Match:
        (indexes, owners), kind = self._candidates.by_identifier, match.kind
        index, pseudonyms = indexes[kind], self._candidates.store.pseudonyms
        found = {}
        for cell in cells if index else ():
            name = (
                cell if cell in index else pseudonyms.number(cell) if kind in OWNERS else pseudonyms.alias(kind, cell)
            )
            if name in index:
                found[cell] = index[name]

        def doubt(places: list[int]) -> str | None:
            count = len({owners[n].get(kind if kind in OWNERS else "patient") for n in places})
            if count > 1 and kind in OWNERS:
                return f"{count} different ones have this {kind} id; join on the pseudonym"
            return f"{count} patients have this {kind} id; join on another key" if count > 1 else None

        return self._decide(match, found, doubt)

    def _decide(self, match: Match, found: Index, doubt: Callable[[list[int]], str | None]) -> Match:
        paths = self._candidates.paths
        if match.kind not in _WORLDWIDE:
            doubtful = [{paths[n] for n in places} for places in found.values() if doubt(places)]
            if scope := self._scope((paths[n] for places in found.values() for n in places), doubtful):
                found = {cell: [n for n in places if below(paths[n], scope)] for cell, places in found.items()}
        for cell, places in found.items():
            if not places:
                match.elsewhere += 1
            elif reason := doubt(places):
                match.ambiguous[cell] = reason
            else:
                match.found[cell] = places
        return match

    def _by_place(self, match: Match, cells: Collection[str]) -> Match:
        of_files = match.kind in ("path", "name")
        places, inside = (self._files, self._candidates.by_file) if of_files else self._folders
        wanted = {cell: posixpath.normpath(portable(cell)) for cell in cells}
        if match.kind == "numbered":
            exact: dict[str, Any] = {}
            loose = places.numbered(wanted.values())
        else:
            exact, loose = _look_up(places, set(wanted.values()), bare_is_path=match.kind != "name")
        every = (path for paths in (*exact.values(), *loose.values()) for path in paths)
        scope = self._scope(every, [paths for paths in loose.values() if len(paths) > 1])
        for cell, text in wanted.items():
            paths = exact.get(text)
            if paths is None or (paths and not of_files and "/" not in text):
                paths = {path for path in loose.get(text, ()) if not scope or below(path, scope)}
                match.elsewhere += bool(loose.get(text) and not paths)
                paths = places.in_added(text, paths) if paths and "/" in text else paths
            # One participant may have a folder in several parts of a collection, but not in two collections.
            bases = paths if of_files else {self._candidates.items[inside[path][0]].added_from for path in paths}
            if len(bases) > 1:
                what = "files" if of_files else "folders"
                match.ambiguous[cell] = f"it matches {len(paths)} {what}; give more of the path"
            elif paths:
                match.found[cell] = sorted({n for path in paths for n in inside[path]})
        _refuse_rivals(match, wanted, exact)
        return match

    def _scope(self, matched: Iterable[str], doubtful: list[set[str]]) -> str | None:
        """The folder to which a join keeps: the table's own, or the nearest above it that tells namesakes apart."""
        home, matched = self._files.home, set(matched)
        if not self._candidates.adding and any(below(path, home) for path in matched):
            return home
        for folder in (each.as_posix() for each in (Path(home), *Path(home).parents)):
            if any(below(path, folder) for path in matched):
                parted = any(len({below(path, folder) for path in paths}) > 1 for paths in doubtful)
                return folder if parted else None
        return None


def _look_up(places: Places, wanted: set[str], bare_is_path: bool) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """What each text leads to from the table's folder, if that is there at all; and what ends in it."""
    paths = {text for text in wanted if bare_is_path or "/" in text}
    exact = {text: found for text in paths if (found := places.at_home(text)) is not None}
    loose = {text: places.ending_in(text) for text in wanted}
    loose |= {text: places.in_added(text, set()) for text in paths if not loose[text] and text not in exact}
    loose |= {text: set() for text, found in exact.items() if not found}
    if not any(exact.values()) and not any(loose.values()):
        loose = places.beheaded(wanted - set(exact))
    return exact, loose


def _refuse_rivals(match: Match, wanted: Mapping[str, str], exact: Mapping[str, set[str]]) -> None:
    """Paths that differ only in folders which this copy lacks are different files, of which it has at most one."""
    guessed = {cell: text for cell, text in wanted.items() if cell in match.found and "/" in text and text not in exact}
    claims = {
        (match.found[cell][0], text.count("/"), posixpath.dirname(text).casefold()) for cell, text in guessed.items()
    }
    rivals = Counter(claim[:2] for claim in claims)
    for cell, text in guessed.items():
        if (count := rivals[match.found[cell][0], text.count("/")]) > 1:
            match.ambiguous[cell] = (
                f"{count} different paths of the table end like this one; keep the folders that part them"
            )
            del match.found[cell]
