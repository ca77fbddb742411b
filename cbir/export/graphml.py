"""GraphML, written as its nodes and edges arrive."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

from cbir.store.pictures.exporting import Edge
from cbir.store.querying.queries import plain

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="type" for="edge" attr.name="type" attr.type="string"/>
<key id="score" for="edge" attr.name="score" attr.type="double"/>
<key id="rank" for="edge" attr.name="rank" attr.type="long"/>
<key id="index" for="edge" attr.name="index" attr.type="long"/>
<key id="labels" for="node" attr.name="labels" attr.type="string"/>
"""


def write(
    output: TextIO,
    types: Iterable[Mapping[str, set[str]]],
    nodes: Iterable[tuple[str, dict[str, Any]]],
    edges: Iterable[Edge],
) -> None:
    """`types` gives the Cypher types of each kind of node's properties, since GraphML declares them first."""
    merged: dict[str, set[str]] = {}
    for kind in types:
        for name in kind.keys() - {"id", "labels"}:
            merged.setdefault(name, set()).update(kind[name])
    keys = {name: f"d{number}" for number, name in enumerate(sorted(merged))}
    output.write(_HEAD)
    for name, key in keys.items():
        declared = f'attr.name={quoteattr(_legal(name))} attr.type="{_type(merged[name])}"'
        output.write(f'<key id="{key}" for="node" {declared}/>\n')
    output.write('<graph edgedefault="directed">\n')
    for label, properties in nodes:
        data = "".join(_data(key, properties.get(name)) for name, key in keys.items())
        output.write(f'<node id="{properties["id"]}">{_data("labels", f":{label}")}{data}</node>\n')
    for source, relation, target, score, rank, index in edges:
        data = f'<data key="type">{relation}</data>{_data("score", score)}{_data("rank", rank)}{_data("index", index)}'
        output.write(f'<edge source="{source}" target="{target}">{data}</edge>\n')
    output.write("</graph>\n</graphml>\n")


def _type(cypher_types: set[str]) -> str:
    """The narrowest GraphML type that holds them all."""
    holds = {"boolean": {"BOOLEAN"}, "long": {"INTEGER"}, "double": {"INTEGER", "FLOAT"}}
    return next((name for name, kinds in holds.items() if cypher_types <= kinds), "string")


def _data(key: str, value: Any) -> str:
    if value is None:
        return ""
    if type(value) in (int, float):
        text = repr(value)
    else:
        text = json.dumps(value, default=plain) if isinstance(value, list | bool) else str(plain(value))
        text = escape(_legal(text), {"\r": "&#13;"})
    return f'<data key="{key}">{text}</data>'


def _legal(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
