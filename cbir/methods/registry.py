"""Every feature and every search method. Analysis, the store, the cache, the command and the web all read this."""

import hashlib
import importlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbir.errors import InputError
from cbir.methods import basics
from cbir.methods.declarations import Feature, Kept, Method, QueryKind, Subject

if TYPE_CHECKING:
    from cbir.settings import Settings

_FOLDERS = (
    "whole",
    "mark",
    "volume",
    "pattern",
    "subtree",
    "structures",
)
_DECLARED = [importlib.import_module(f"cbir.methods.{folder}.declaration") for folder in _FOLDERS]

DEFAULT = "default"
FEATURES: dict[str, Feature] = {each.name: each for module in (basics, *_DECLARED) for each in module.FEATURES}
METHODS: list[Method] = [each for module in _DECLARED for each in module.METHODS]
OPTIONS = {name: values for method in METHODS for name, values in method.options.items()}

_QUERIES = {"image": "a whole image", "mark": "a mark", "volume": "a whole volume", "volume mark": "a 3-D region"}


def names(query: QueryKind | None = None) -> list[str]:
    """The names of the methods that take this kind of query, or any."""
    return list(dict.fromkeys(method.name for method in METHODS if query in (None, method.query)))


def choose(name: str | None, query: QueryKind, settings: "Settings", **options: str | None) -> Any:
    """The comparison that a user asked for. An option that is None has its default."""
    name = name or DEFAULT
    if name not in names():
        others = ", ".join(each for each in names() if each != DEFAULT)
        raise InputError(f"There is no method {name!r}. Leave it out for the best one, or give one of {others}.")
    method = next((each for each in METHODS if (each.name, each.query) == (name, query)), None)
    if method is None:
        takes = " or ".join(_QUERIES[each.query] for each in METHODS if each.name == name)
        raise InputError(f"The {name} method searches with {takes}, not {_QUERIES[query]}. Choose another method.")
    for option, value in options.items():
        if value is not None and value not in method.options.get(option, ()):
            owner = next(each.name for each in METHODS if option in each.options)
            values = " or ".join(OPTIONS[option])
            raise InputError(f"{option} is {values}, and only for the {owner} method; it cannot be {value!r}.")
    return method.prepare(settings, **{key: options.get(key) or values[0] for key, values in method.options.items()})


def stored(settings: "Settings", *kept: Kept, of: Subject = "image") -> list[str]:
    """The features that an archive with these settings stores in these ways, or in any."""
    return [
        feature.name
        for feature in FEATURES.values()
        if feature.of == of
        and (feature.kept in kept if kept else feature.kept is not Kept.NOWHERE)
        and (feature.switch is None or getattr(settings, feature.switch))
    ]


def ingredients(name: str, given: Iterable[str] = ()) -> set[str]:
    """A feature and all that it is computed from, down to the file or to what is `given`."""
    given = set(given)
    needs = FEATURES[name].needs if name in FEATURES and name not in given else ()
    return {name}.union(*(ingredients(need, given) for need in needs))


@cache
def version(name: str, settings: "Settings") -> str:
    """It changes with a feature's revision, model and switch, and with those of whatever it needs.

    A step that is not stored adds nothing by its name, so it can be renamed or split freely.
    """
    features = [FEATURES[each] for each in ingredients(name) if each in FEATURES]
    marks = {_digest(each.model) for each in features if each.model}
    marks |= {f"{each.switch}={getattr(settings, each.switch)}" for each in features if each.switch}
    revisions = sum(each.revision - 1 for each in features)
    return hashlib.sha256(repr((revisions, sorted(marks))).encode()).hexdigest()[:8]


def versions(settings: "Settings", of: Subject = "image") -> list[str]:
    """`name:version` for each stored feature, as a data node records them."""
    return [f"{name}:{version(name, settings)}" for name in stored(settings, of=of)]


@cache
def _digest(model: Path) -> str:
    return hashlib.sha256(model.read_bytes()).hexdigest()
