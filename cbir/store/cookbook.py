"""Questions answered in Cypher. The docs, the Neo4j Browser's guide and the explorer all take them from here."""

import json
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_PARAMETER = re.compile(r"\$(\w+)")


def _first(pattern: str, value: str) -> str:
    return f"head(COLLECT {{ MATCH {pattern} RETURN {value} LIMIT 1 }})"


_A_PICTURE = _first("(example:Image)-[:ROOT]->()", "example.id")
_A_TREE = _first("(example:Image|Volume)-[:ROOT]->()", "example.id")
_EXAMPLES = {
    "image": f"coalesce({_A_PICTURE}, {_first('(example:Image)', 'example.id')})",
    "volume": _first("(example:Volume)", "example.id"),
    "region": f"{_A_TREE} + ':1'",
    "other": f"{_A_TREE} + ':2'",
    "label": _first("(example:Image) WHERE example.label IS NOT NULL", "head([] + example.label)"),
    "structure": _first("(example:Structure)", "example.name"),
}


@dataclass(frozen=True)
class Recipe:
    name: str
    title: str
    about: str
    growth: str
    """How its time grows with the archive."""
    query: str
    parameters: dict[str, Any]
    """The default of each. None stands for an example from the archive."""
    structural: bool = False
    """Whether it looks only at one image and what is joined to it."""

    def standalone(self, **values: Any) -> str:
        """The query with these values, or else the defaults, written in, so that it runs as it stands."""

        def written(found: re.Match[str]) -> str:
            value = values.get(found[1], self.parameters[found[1]])
            return _EXAMPLES[found[1]] if value is None else _literal(value)

        return _PARAMETER.sub(written, self.query)


@cache
def recipes() -> tuple[Recipe, ...]:
    source = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(_recipe(name, **fields) for name, fields in source.items())


def _recipe(name: str, query: str, parameters: dict[str, Any] | None = None, **text: Any) -> Recipe:
    examples = {key: None for key in _PARAMETER.findall(query) if key in _EXAMPLES}
    return Recipe(name, query=query, parameters=examples | (parameters or {}), **text)


def _literal(value: Any) -> str:
    """Cypher reads a \\u escape before it looks for a string's end, so no such escape may stand for a quote."""
    return json.dumps(value).replace("\\\\u", "\\\\\\u0075")
