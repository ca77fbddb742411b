"""The shapes of requests and replies, from which the OpenAPI description is made."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cbir import ids

MAX_RESULTS = 1000
MAX_DETAILED = 200
ID_PATTERN = rf"^({ids.IMAGE}|upload-{ids.IMAGE}\.[0-9]{{1,6}})$"
"""All that may name an image. A path is never taken."""

Box = tuple[float, float, float, float]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Example(Strict):
    """An image and at most one mark on it, in the pixels of its file. An id alone stands for the whole image."""

    id: str = Field(pattern=ID_PATTERN)
    box: Box | None = None
    point: tuple[float, float] | None = None
    region: int | None = None
    """A region's number."""


def _example(given: Any) -> Any:
    return {"id": given} if isinstance(given, str) else given


Examples = list[Annotated[Example, BeforeValidator(_example, json_schema_input_type=Example | str)]]


class Options(Strict):
    """As for `Archive.search`."""

    k: int = Field(10, ge=1, le=MAX_RESULTS)
    method: Literal["default", "pattern", "subtree"] | None = None
    coupling: Literal["all", "transport"] | None = None
    other_patients: bool = False
    per_series: int = Field(1, ge=0, le=MAX_RESULTS)
    """0 is no limit."""
    min_score: float = 0


class FileOptions(Options):
    frame: int = 0
    token: str | None = None
    """In place of the Authorization header."""


class Search(Options):
    like: Examples
    unlike: Examples = []
    where: dict[str, Any] = {}
    """For each key a value, a list of values, or {"min": ..., "max": ...}."""


class DetailedSearch(Search):
    outlines: bool = False
    """Give each hit of a marked search its `outline`."""
    explain: bool = False
    """Give each hit its `parts`."""


class Export(Search):
    paths: bool = False
    """Add the files' paths, which often hold names."""


class Question(Strict):
    query: str = Field(min_length=1)
    parameters: dict[str, Any] = {}


class Addition(Strict):
    folder: str = Field(pattern=r"^[^\x00]+$")
    """A folder or a file on the machine that runs the explorer."""
    labels: str | None = Field(None, pattern=r"^[^\x00]+$")
    """A CSV table there."""


class Image(Reply):
    """These, and every other property of the image. An upload has `frames`, and no path."""

    id: str
    width: int
    height: int
    frame: int
    path: str | None = None
    label: str | None = None
    group: str | None = None


class Page(Reply):
    total: int
    images: list[Image]


class Map(Reply):
    """Numbers on a grid that covers the whole image, row by row: each of `values` repeated as `lengths` says."""

    width: int
    height: int
    values: list[int]
    lengths: list[int]


def run_lengths(grid: np.ndarray) -> dict[str, Any]:
    """An array as a `Map`."""
    flat = grid.ravel().astype(int)
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    lengths = np.diff(starts, append=flat.size)
    return {
        "width": grid.shape[1],
        "height": grid.shape[0],
        "values": flat[starts].tolist(),
        "lengths": lengths.tolist(),
    }


class Hierarchy(Reply):
    """An image's regions in preorder. Each list has an entry for every region."""

    labels: Map
    """Each pixel's smallest region."""
    parent: list[int]
    end: list[int]
    """Region r holds the pixels whose label is at least r and below end[r]."""
    iteration: list[int]
    neighbors: list[tuple[int, int]]
    properties: dict[str, list[float]]


class Part(Reply):
    query_box: Box
    box: Box
    share: float
    query_region: str | None
    region: str | None


class Hit(Image):
    score: float
    box: Box | None
    outline: Map | None = None
    parts: list[Part] | None = None


class Answer(Reply):
    columns: list[str]
    rows: list[list[Any]]
    """A node is its properties and `_labels`; a relationship has `_type`, `_start` and `_end`."""
    truncated: bool
    images: dict[str, Image]
    """The images that the rows name, by id."""


class Recipe(Reply):
    name: str
    title: str
    about: str
    growth: str
    query: str
    """Ready to run, with examples from this archive written in."""


class Adding(Reply):
    state: Literal["idle", "running", "done", "stopped", "failed"]
    folder: str
    error: str
    done: int
    """Files, of `total`. The other counts are of images."""
    total: int
    added: int
    unchanged: int
    moved: int
    replaced: int
    labels: dict[str, Any] | None
    skipped_count: int
    skipped: list[dict[str, str]]
    """The first files that were skipped, each with its `path` and the `reason`."""


class Refusal(Reply):
    detail: str
    """One line: the cause and the remedy."""
