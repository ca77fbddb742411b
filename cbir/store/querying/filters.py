"""Users' conditions on images: a value, a list or a range for each key, all of which must hold."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbir.errors import ArchiveError, InputError
from cbir.images import SAFE_TAGS
from cbir.store import schema
from cbir.store.anatomy import structure_filters
from cbir.store.people import pseudonyms
from cbir.store.querying import numerals
from cbir.store.store import Store

Where = Mapping[str, Any]


@dataclass(frozen=True)
class Condition:
    """The value is one of `values` or, if there are none, lies from `low` to `high`. None is a missing value."""

    values: list[Any] | None = None
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.low, int | float) and isinstance(self.high, int | float) and self.low > self.high:
            raise InputError("A range is (low, high), and this one ends below its start. For two values, give a list.")

    def holds(self, value: Any) -> bool:
        if self.values is not None:
            return value in self.values
        try:
            return (self.low is None or self.low <= value) and (self.high is None or value <= self.high)
        except TypeError:
            return False


def conditions(where: Where | None) -> dict[str, Condition]:
    if not isinstance(where, Mapping | None):
        raise InputError('where= takes a dict, such as {"modality": ["DX", "CR"], "width": (500, None)}')
    return {str(key): _condition(key, wanted) for key, wanted in (where or {}).items()}


def _condition(key: str, wanted: Any) -> Condition:
    match wanted:
        case range(step=1) | slice(step=None):
            high = wanted.stop if wanted.stop is None else math.nextafter(wanted.stop, -math.inf)
            return Condition(low=wanted.start, high=high)
        case Mapping() if wanted and set(wanted) <= {"min", "max"}:
            return Condition(low=_plain(key, wanted.get("min")), high=_plain(key, wanted.get("max")))
        case tuple([low, high]) if not any(isinstance(end, str | bool) for end in wanted) and wanted != (None, None):
            return Condition(low=_plain(key, low), high=_plain(key, high))
        case Iterable() if not isinstance(wanted, str | bytes | Mapping):
            return Condition([form for value in wanted for form in _forms(key, _plain(key, value))])
    return Condition(_forms(key, _plain(key, wanted)))


def _plain(key: str, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "__fspath__"):
        return str(value)
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)  # Too long for a number, in the graph as in a table.
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if not isinstance(value, int | float | None):
        raise InputError(f"where[{key!r}] takes a value, a list, or a range (low, high), not {value!r}")
    return value


def _forms(key: str, value: Any) -> list[Any]:
    """A value as text and as what the text spells, since a table or a command line does not say which it means."""
    if isinstance(value, str):
        if value.lower() in ("true", "false"):
            return [value, value.lower() == "true"]
        if (number := numerals.number(value)) is not None:
            return [value, number]
        if key in SAFE_TAGS:  # Each of these codes is stored in one letter case.
            return [value, value.upper(), value.lower()]
    elif isinstance(value, int | float) and not isinstance(value, bool):
        return [value, str(value)]
    return [value]


def known_keys(store: Store) -> list[str]:
    """The built-in keys, any other that an image has, and then those of structures."""
    own = sorted({*schema.DESCRIPTIVE, "label", "group", *used_keys(store)})
    return list(dict.fromkeys([*own, *structure_filters.keys(store.connection)]))


def used_keys(store: Store) -> list[str]:
    """Those that some image has."""
    used = store.connection.value("MATCH (i:Image) UNWIND keys(i) AS key RETURN collect(DISTINCT key)")
    return sorted(set(used) - {*schema.BOOKKEEPING, *schema.BULKY})


def _has(store: Store, key: str, kind: str) -> bool:
    return bool(store.connection.value(f"MATCH (i:Image) WHERE i[$key] IS {kind} RETURN true LIMIT 1", key=key))


def is_key(store: Store, key: str) -> bool:
    return key in schema.BUILT_IN or key in ("label", "group", "label_source") or _has(store, key, "NOT NULL")


def require_key(store: Store, key: str) -> None:
    if not is_key(store, key):
        raise _unknown(store, key)


def _unknown(store: Store, key: str) -> InputError:
    return InputError(f"No image has the key {key!r}. The known keys are: {', '.join(known_keys(store))}.")


def _require_numbers(store: Store, key: str) -> None:
    """A range of numbers would quietly pass no text."""
    if not _has(store, key, ":: INTEGER! | FLOAT! | LIST<INTEGER>!") and _has(store, key, ":: STRING!"):
        raise InputError(
            f"{key!r} holds text, so a range of numbers cannot match it. Give a list of values, or correct the cells "
            "of its table that are no numbers, and label again."
        )


def expression(store: Store, key: str, parameter: str) -> tuple[str, dict[str, Any]]:
    """The Image `i`'s value of a key, in Cypher, and its parameters. Tables' columns come before structures' keys."""
    if key in schema.BUILT_IN or key in ("label", "group"):
        return f"i.{key}", {}
    if is_key(store, key):
        return f"i[${parameter}]", {parameter: key}
    if measured := structure_filters.values(store.connection, key, parameter):
        return measured
    raise _unknown(store, key)


def clause(store: Store, where: Where | None) -> tuple[str, dict[str, Any]]:
    """A Cypher predicate on the Image `i`, and its parameters. Only a built-in key is ever part of the text."""
    terms: list[str] = []
    parameters: dict[str, Any] = {}
    for n, (key, condition) in enumerate(conditions(where).items()):
        value, given = expression(store, key, f"key{n}")
        parameters |= given
        # A table's column holds a list where an image has several findings, and any of them may meet the condition.
        several = key not in schema.BUILT_IN and key != "group"
        one = "each" if several else value
        if (values := condition.values) is not None:
            parameters[f"values{n}"] = _wanted(store, key, values)
            test = f"{one} IN $values{n}"
        else:
            if any(isinstance(bound, int | float) for bound in (condition.low, condition.high)):
                _require_numbers(store, key)
            bounds = {"low": (">=", condition.low), "high": ("<=", condition.high)}
            parameters |= {f"{name}{n}": bound for name, (_, bound) in bounds.items()}
            tests = (f"{one} {sign} ${name}{n}" for name, (sign, bound) in bounds.items() if bound is not None)
            test = " AND ".join(tests) or "true"
        options = [f"any(each IN [] + {value} WHERE {test})" if several else test]
        if several and (together := [findings(each) for each in values or () if isinstance(each, str) and "|" in each]):
            parameters[f"together{n}"] = together
            options.append(f"any(set IN $together{n} WHERE all(each IN set WHERE each IN [] + {value}))")
        if None in (values or ()):
            options.append(f"{value} IS NULL")
        terms.append(f"({' OR '.join(options)})")
    return " AND ".join(terms) or "i.serial IS NOT NULL", parameters


def _wanted(store: Store, key: str, values: list[Any]) -> list[Any]:
    """The values as they are stored. A raw id stands for its pseudonym."""
    names = [each for each in values if isinstance(each, str)]
    if key in pseudonyms.OWNERS:
        return [each for found in store.pseudonyms.named(key, names).values() for each in found]
    wanted = [each for each in values if each is not None]
    if key == "group":
        with contextlib.suppress(ArchiveError):  # Without the key to the pseudonyms, other groups are still found.
            wanted += [each for found in store.pseudonyms.named("patient", names).values() for each in found]
    return wanted


def findings(text: str) -> list[str]:
    """The different values in `Cardiomegaly|Effusion`, sorted."""
    return sorted({part.strip() for part in text.split("|")} - {""})
