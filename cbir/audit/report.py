"""An audit as one HTML file, with its pictures, style and script inside it."""

import base64
import hashlib
import io
import json
import math
import os
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cbir.audit.findings import Copies, Map
from cbir.audit.result import Audit, kind
from cbir.export.regions import PATH_LIKE, drafted
from cbir.methods.whole import thumbnails
from cbir.store.pictures import annotation, reading
from cbir.store.store import Store

_START = '<!doctype html>\n<html lang="en" data-report="cbir audit">\n'
_SHOWN = 100
"""The most findings of a kind that are shown with pictures."""
_OF_A_GROUP = 6
_SIDE = 200
_HOVERED = 10_000
"""The most points of the map that have a picture."""
_ADVICE = {
    "Copies in two splits": "A model that is tested on these has seen them. Keep each group in one split.",
    "Patients in two splits": "Results on these patients flatter a model. Keep each patient in one split.",
    "Groups of copies": "Aligned, these differ nowhere by more than resampling and compression explain.",
    "Outliers": "The worst come first. A rare view is listed too, so look before you remove one.",
    "Suspect labels": "The most alike images of other patients have another label. Hard cases are listed too.",
    "Suggested labels": "None is stored until you accept it, and it is then marked as model-labelled.",
}


def check(file: str | os.PathLike[str], overwrite: bool) -> tuple[Path, bool]:
    """The file, and whether what is there may be replaced."""
    target = Path(file).expanduser().absolute()
    if os.path.isfile(target) and os.access(target, os.R_OK):  # noqa: PTH113 (Path's can raise)
        with target.open("rb") as there:
            overwrite |= there.read(len(_START)) == _START.encode()
    with drafted(target, True, overwrite):
        return target, overwrite


def save(audit: Audit, store: Store, file: str | os.PathLike[str], paths: bool, overwrite: bool) -> None:
    target, overwrite = check(file, overwrite)
    page = _Page(audit, store, paths).html()
    with drafted(target, True, overwrite) as draft:
        (draft / target.name).write_bytes(page.encode(errors="replace"))


class _Page:
    def __init__(self, audit: Audit, store: Store, paths: bool) -> None:
        self._audit, self._store, self._paths = audit, store, paths

    def html(self) -> str:
        audit = self._audit
        style, script = (
            resources.files("cbir.audit").joinpath(f"report.{each}").read_text("utf-8") for each in ("css", "js")
        )
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
        tiles = "".join(
            f'<a href="#{_anchor(name)}" class="{"found" if count else "clean"}"><b>{count:,}</b>{name}</a>'
            for name, count in audit.counts.items()
        )
        data = json.dumps(self._map(audit.map), separators=(",", ":")).replace("<", "\\u003c")
        return f"""{_START}<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>Audit of {audit.images:,} images</title>
<style>{style}</style>
<h1>What is wrong with this data set?</h1>
<p>{escape(audit.scope)}</p>
<nav>{tiles}</nav>
<section id="map"><h2>Map</h2>
<p>Each point is a picture or a volume, near those that look like it. Distances between clusters mean little.</p>
<div class="map"><canvas role="img" aria-label="Map of the collection"></canvas>
<aside><label>Colour by <select></select></label><ul></ul>
<figure hidden><canvas></canvas><figcaption></figcaption></figure></aside></div></section>
{"".join(self._section(name, cards) for name, cards in self._cards().items() if name in audit.counts)}
<script type="application/json">{data}</script>
<script>{script}</script>
</html>
"""

    def _cards(self) -> dict[str, Iterable[str]]:
        audit = self._audit
        return {
            "Copies in two splits": map(self._copies, audit.leaks[:_SHOWN]),
            "Patients in two splits": (
                self._card(
                    f"Patient {each.patient}",
                    each.previews,
                    each.paths,
                    [f"{n:,} in {split}" for split, n in each.splits.items()],
                )
                for each in audit.split_patients[:_SHOWN]
            ),
            "Groups of copies": map(self._copies, audit.copies[:_SHOWN]),
            "Outliers": (
                self._single(each, each.reason[0].upper() + each.reason[1:]) for each in audit.outliers[:_SHOWN]
            ),
            "Suspect labels": (
                self._single(each, f"Labelled {each.label}, but {each.against} neighbours are {each.suggested}")
                for each in audit.suspects[:_SHOWN]
            ),
            "Suggested labels": (
                self._single(each, f"{each.label}, with confidence {each.confidence:.2f}")
                for each in audit.suggestions[:_SHOWN]
            ),
        }

    def _section(self, name: str, cards: Iterable[str]) -> str:
        count = self._audit.counts[name]
        more = f" The first {_SHOWN} are shown; <code>cbir audit --json</code> lists all." if count > _SHOWN else ""
        body = f'<p>{_ADVICE[name]}{more}</p><div class="cards">{"".join(cards)}</div>' if count else "<p>None.</p>"
        return f'<section id="{_anchor(name)}"><h2>{name} <small>{count:,}</small></h2>{body}</section>\n'

    def _copies(self, copies: Copies) -> str:
        return self._card(kind(copies), copies.previews, copies.paths, copies.values, copies.ids)

    def _single(self, finding: Any, heading: str) -> str:
        note = "volume" if finding.volume else f"frame {finding.frame}" if finding.frame else None
        return self._card(heading, [finding.id], [finding.path], [note], [finding.volume or finding.id])

    def _card(
        self, heading: str, shown: list[str], paths: list[str], notes: Sequence[str | None], ids: Sequence[str] = ()
    ) -> str:
        rows = self._rows(shown[:_OF_A_GROUP])
        previews = dict(zip(rows, reading.data(self._store, "preview", list(rows.values())), strict=True))
        figures = []
        for image_id, name, path, note in zip(shown, ids or shown, paths, notes, strict=True):
            if image_id in previews:
                picture = Image.open(io.BytesIO(previews[image_id]))
                picture.thumbnail((_SIDE, _SIDE))
                lines = [f"<b>{escape(note)}</b>" if note else "", f"<code>{name}</code>"]
                lines += [
                    f'<span title="{escape(path)}">{escape("/".join(Path(path).parts[-2:]))}</span>'
                ] * self._paths
                figures.append(
                    f'<figure><img alt="" src="{_uri(picture)}"><figcaption>{"".join(lines)}</figcaption></figure>'
                )
        return f"<article><div>{''.join(figures)}</div><h3>{escape(heading)}</h3></article>"

    def _rows(self, ids: Sequence[str]) -> dict[str, int]:
        """Of those that have not been removed since the audit."""
        stored = annotation.read(self._store.connection.rows, ids, ["serial"])
        return {image_id: each["serial"] for image_id, each in stored.items()}

    def _map(self, drawn: Map) -> dict[str, Any]:
        step = len(drawn.ids) // _HOVERED + 1
        pictured, side = drawn.ids[::step], thumbnails.SIDE
        across = math.isqrt(len(pictured)) + 1
        sheet, rows = np.zeros((across * across, side, side), np.uint8), self._rows(pictured)
        if rows:
            places = [n for n, image_id in enumerate(pictured) if image_id in rows]
            column = self._store.cache.snapshot().column("thumbnail")
            sheet[places] = thumbnails.unpack(column[[rows[pictured[n]] for n in places]]).whole
        tiled = sheet.reshape(across, across, side, side).swapaxes(1, 2).reshape(across * side, -1)
        odd = {each.id: f"outlier: {each.kind}" for each in self._audit.outliers}
        found = {each.id: "suspect label" for each in self._audit.suspects} | odd
        found = {image_id: "copy" for group in self._audit.duplicates for image_id in group.ids} | found
        values = {key: each for key, each in drawn.values.items() if self._paths or not PATH_LIKE.search(key)}
        values["audit findings"] = [found.get(image_id) for image_id in drawn.ids]
        return {
            "ids": [volume or image_id for image_id, volume in zip(drawn.ids, drawn.volumes, strict=True)],
            "x": drawn.x,
            "y": drawn.y,
            "keys": {key: _coded(each) for key, each in values.items()},
            "sheet": {"source": _uri(Image.fromarray(tiled)), "across": across, "side": side, "step": step},
        }


def _coded(values: list[Any]) -> dict[str, list[Any]]:
    """Each different value once, and each point's place among those."""
    numbers = {value: n for n, value in enumerate(dict.fromkeys(values))}
    finite = [str(value) if isinstance(value, float) and math.isinf(value) else value for value in numbers]
    return {"values": finite, "codes": [numbers[value] for value in values]}


def _uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _anchor(name: str) -> str:
    return name.lower().replace(" ", "-")
