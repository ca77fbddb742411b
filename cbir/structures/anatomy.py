"""What a name stands for: its SNOMED CT code, from those that pydicom ships, and what it is part of."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from cbir.errors import InputError
from cbir.store import graph
from cbir.store.anatomy import concepts
from cbir.store.anatomy.concepts import Concept
from cbir.store.store import Store

SNOMED = "SCT"
_GROUPS = (7151, 8134)
"""DICOM's context groups of what is segmented and of anatomy. Other codes would take "normal" or "anterior" amiss."""
_SIDES = ("left", "right")
_PARTS = {
    "heart": ("left ventricle", "right ventricle", "left atrium", "right atrium", "myocardium"),
    "brain": ("hippocampus", "thalamus", "amygdala", "cerebellum", "brain stem", "caudate nucleus", "putamen"),
    "spine": ("cervical spine", "thoracic spine", "lumbar spine", "vertebra"),
    "aorta": ("ascending aorta", "aortic arch", "descending aorta", "abdominal aorta"),
}
_MOST_LETTERS = 200


def checked(name: object) -> str:
    """A structure's name as it is stored."""
    text = unicodedata.normalize("NFC", name).strip() if isinstance(name, str) else ""
    if not text or len(text) > _MOST_LETTERS or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(f"A structure's name is one line of at most {_MOST_LETTERS} letters, not {name!r:.60}.")
    return text


def listed(names: str | Sequence[str]) -> list[str]:
    """One name or several."""
    return [
        checked(name) for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    ]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@cache
def _codes() -> dict[str, tuple[str, str]]:
    """The code and the meaning of each term, by its words."""
    from pydicom.sr.codedict import Collection

    known: dict[str, tuple[str, str]] = {}
    for group in (Collection(f"CID{number}") for number in _GROUPS):
        for keyword in group.dir():
            with contextlib.suppress(RuntimeError):  # A few keywords have codes in several schemes, none of them ours.
                if (code := getattr(group, keyword)).scheme_designator == SNOMED:
                    known.setdefault(" ".join(_words(keyword)), (code.value, code.meaning))
    return known


def meaning(concept: Concept) -> str:
    """The words that go with a concept's code."""
    return next((words for code, words in _codes().values() if code == concept.code), concept.name)


def recognised(name: str, coded: tuple[str, str] | None = None) -> Iterator[Concept]:
    """The concept that a name most likely stands for, after those of which it is part, as "left_lung" is of "lung".

    `coded` is the scheme and code that its file gives.
    """
    words = _words(name)
    term, unsided = " ".join(words), " ".join(word for word in words if word not in _SIDES)
    wholes = [whole for whole, parts in _PARTS.items() if term in parts]
    if not wholes and unsided != term and unsided in _codes():
        wholes = [unsided.replace(" ", " " if " " in name else "_")]
    for whole in wholes:
        yield from recognised(whole)
    code, _ = _codes().get(term, (None, None))
    yield Concept(name, *(coded or (code and SNOMED, code)), tuple(wholes))


def define(
    store: Store, name: str, code: str | int | None, scheme: str, part_of: str | Sequence[str] | None
) -> Concept:
    """Give a name a code, or the wholes of which it is part. What is None stays as it is."""
    name = checked(name)
    *above, old = recognised(name)
    old = next((each for each in concepts.concepts(store.connection) if each.name == name), old)
    wholes = old.part_of
    if part_of is not None:
        wholes = tuple(sorted(set(listed(part_of))))
        above = [concept for whole in wholes for concept in recognised(whole)]
    if name in wholes:
        raise InputError(f"{name!r} cannot be part of itself.")
    coded = (old.scheme, old.code) if code is None else _coded(str(code).strip(), scheme)
    concept = Concept(name, *coded, wholes)
    graph.write(store.connection, partial(_define, above=above, concept=concept))
    return concept


def _coded(code: str, scheme: str) -> tuple[str | None, str | None]:
    if not code:
        return None, None
    if scheme == SNOMED and not re.fullmatch("[0-9]{6,18}", code):
        if (term := " ".join(_words(code))) not in _codes():
            raise InputError(f"{code!r} is neither a SNOMED CT code, such as 10200004, nor a term that pydicom knows.")
        code = _codes()[term][0]
    return scheme, code


def _define(transaction: graph.Transaction, above: list[Concept], concept: Concept) -> None:
    concepts.introduce(transaction, above)
    concepts.define(transaction, concept)


def expanded(store: Store, names: str | Sequence[str]) -> list[str]:
    """These names and those of their parts. One that the archive has never heard of is refused."""
    asked = listed(names)
    known = concepts.with_parts(store.connection, asked)
    for name in asked:
        if name not in known:
            others = ", ".join(concept.name for concept in concepts.concepts(store.connection))
            remedy = f"The known names are: {others}." if others else "Outline a few with `annotate` first."
            raise InputError(f"No structure is called {name!r}. {remedy}")
    return list(dict.fromkeys(part for name in asked for part in sorted(known[name])))
