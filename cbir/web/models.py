"""The shapes of replies, from which the OpenAPI description is made."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from cbir.web.bodies import Box


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Image(Reply):
    """These, and every other property of the image. An upload has `frames`, and no path."""

    id: str
    width: int
    height: int
    frame: int
    path: str | None = None
    label: str | list[str] | None = None
    group: str | None = None
    volume: str | None = None
    """Its own id if it is a volume, or else that of the volume that a hit lies in or an upload holds."""


class Page(Reply):
    total: int
    images: list[Image]


class Collection(Page):
    volumes: int
    """How many of `total` are volumes."""


class Facet(Reply):
    values: list[tuple[Any, int]]
    matching: int
    """The number of values that contain the text, of `total`."""
    total: int
    range: tuple[float, float] | None


class Map(Reply):
    """Numbers on a grid that covers the upright image, row by row: each of `values` repeated as `lengths` says."""

    width: int
    height: int
    depth: int | None = None
    values: list[int]
    lengths: list[int]
    plane: int | None = None
    """For a cut through a volume, the slice whose preview it lies on."""


class Voxels(Reply):
    shape: tuple[int, int, int]
    """Along (z, y, x), which run to the head, the back and the left."""
    spacing: tuple[float, float, float]
    axis: int
    """The one along which the slices were taken."""
    middle: tuple[int, int, int]
    slices: list[str | None]
    """The id of the stored slice at each index along `axis`."""
    grey: str
    """A byte for each voxel, in Base64."""


class Hierarchy(Reply):
    """An image's regions in preorder. Each list has an entry for every region."""

    labels: Map
    """Each pixel's smallest region."""
    clicks: Map
    """The region that a `point` at each pixel stands for."""
    boxes: list[Box]
    """In fractions of the upright picture or volume."""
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
    query_outline: Map | None = None
    outline: Map | None = None


class Method(Reply):
    name: str
    query: str
    title: str
    options: dict[str, list[str]]


class Hit(Image):
    score: float
    confidence: float
    box: Box | None
    outline: Map | None = None
    parts: list[Part] | None = None


class Structure(Reply):
    """These, its measures, and the labels of its image."""

    id: str
    name: str
    image: str | None
    volume: str | None
    source: str
    confidence: float | None
    version: str
    outline: Map | None = None
    covers: dict[str, float] | None = None


class Structures(Reply):
    total: int
    structures: list[Structure]


class Name(Reply):
    name: str
    drawn: int
    accepted: int
    found: int


class Histogram(Reply):
    edges: list[float]
    counts: list[int]
    median: float | None


class Answer(Reply):
    columns: list[str]
    rows: list[list[Any]]
    """A node is its properties and `_labels`; a relationship has `_type`, `_start` and `_end`."""
    truncated: bool
    images: dict[str, Image]
    """The pictures and volumes that the rows name, by id."""
    structures: dict[str, Structure]
    plan: dict[str, Any] | None
    """After EXPLAIN or PROFILE."""
    hints: list[str]
    """Neo4j's own warnings."""


class Recipe(Reply):
    name: str
    title: str
    about: str
    growth: str
    query: str
    """Ready to run, with examples from this archive written in."""


class Job(Reply):
    state: Literal["idle", "running", "done", "stopped", "failed"]
    run: int
    """It counts the jobs of this kind that were started."""
    about: str
    error: str
    done: int
    total: int


class State(Reply):
    archive: str
    """A name that differs between archives."""
    revision: int
    """It changes with every write."""
    jobs: dict[str, Job]


class Adding(Job):
    """`done` and `total` count files. The other counts are of images."""

    folder: str
    added: int
    unchanged: int
    moved: int
    replaced: int
    left: list[dict[str, Any]]
    """The first of the `replaced`: images that have left their paths, because other pictures are there now."""
    labels: dict[str, Any] | None
    skipped_count: int
    skipped: list[dict[str, str]]
    """The first files that were skipped, each with its `path` and the `reason`."""


class Refusal(Reply):
    detail: str
    """One line: the cause and the remedy."""
