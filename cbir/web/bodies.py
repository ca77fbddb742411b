"""The shapes of requests."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from cbir import ids
from cbir.methods import registry

MAX_RESULTS = 1000
MAX_DETAILED = 200
ID_PATTERN = rf"^({ids.IMAGE}|upload-{ids.IMAGE}\.([0-9]{{1,6}}|volume))$"
"""All that may name an image. A path is never taken."""

STORED_PATTERN = f"^{ids.IMAGE}$"
STRUCTURE_ID = f"s{ids.IMAGE}"
MOST_CELLS, MOST_SIDE = 8_000_000, 4096

Box = tuple[float, float, float, float] | tuple[float, float, float, float, float, float]
StoredId = Annotated[str, Field(pattern=STORED_PATTERN)]
StructureId = Annotated[str, Field(pattern=f"^{STRUCTURE_ID}$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Example(Strict):
    """An image and at most one mark on it, in the pixels of its file. An id alone stands for the whole image."""

    id: str = Field(pattern=ID_PATTERN)
    box: Box | None = None
    point: tuple[float, float] | tuple[float, float, float] | None = None
    region: int | None = None
    """A region's number."""
    structure: StructureId | None = None
    """The id of one of the image's structures, whose outline is the mark."""


def _example(given: Any) -> Any:
    return {"id": given} if isinstance(given, str) else given


Examples = list[Annotated[Example, BeforeValidator(_example, json_schema_input_type=Example | str)]]


_CHOICES: dict[str, Any] = {"method": tuple(registry.names()), **registry.OPTIONS}
_FIELDS: dict[str, Any] = {name: (Literal[values] | None, None) for name, values in _CHOICES.items()}
_Choices: Any = create_model("Choices", __base__=Strict, **_FIELDS)


class Options(_Choices, Strict):
    """As for `Archive.search`."""

    k: int = Field(10, ge=1, le=MAX_RESULTS)
    other_patients: bool | Literal["first"] = False
    per_series: int = Field(1, ge=0, le=MAX_RESULTS)
    """0 is no limit."""
    min_score: float = 0
    min_confidence: float = 0


class FileOptions(Options):
    frame: int | None = None
    """Without one, a file that holds a volume finds volumes."""
    token: str | None = None
    """In place of the Authorization header."""


class Search(Options):
    like: Examples
    unlike: Examples = []
    where: dict[str, Any] = {}
    """For each key a value, a list of values, or {"min": ..., "max": ...}."""
    without: list[StoredId] = []
    """Pictures or volumes that are not to be found."""


class DetailedSearch(Search):
    outlines: bool = False
    """Give each hit of a marked search its `outline`."""
    explain: bool = False
    """Give each hit its `parts`."""
    patients: bool = False
    """Say of each hit whether it is of the `same_patient` as the first example."""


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
    """A CSV or .xlsx table there. The other fields are as for `Archive.add`."""
    on: str | None = None
    column: str | None = None
    patient: str | None = None
    keep: list[str] = []
    folders: str | None = None
    delimiter: str | None = None
    sheet: str | None = None


class Lookup(Strict):
    ids: list[StoredId] = Field(max_length=MAX_RESULTS)


class Labelling(Strict):
    ids: list[StoredId]
    key: str = "label"
    value: str | int | float | bool | None
    """None takes the value away."""


class Outline(Strict):
    """A mask over the whole upright picture or volume, as a `Map`."""

    width: int = Field(ge=1)
    height: int = Field(ge=1)
    depth: int | None = Field(None, ge=1)
    values: list[Literal[0, 1]]
    lengths: list[Annotated[int, Field(ge=0)]]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.depth, self.height, self.width) if self.depth else (self.height, self.width)

    @model_validator(mode="after")
    def _limited(self) -> Self:
        if math.prod(self.shape) > MOST_CELLS or max(self.shape) > MOST_SIDE:
            raise ValueError(f"An outline has at most {MOST_CELLS:,} cells, and {MOST_SIDE:,} a side")
        return self


class Drawing(Strict):
    id: StoredId
    """That of the picture or volume."""
    name: str
    outline: Outline
    """An empty one says that the structure is not there."""
    carried: bool = False
    """Whether any of it was carried through the volume, which makes it model-labelled."""
    stamp: str | None = None
    """That of the volume when it was drawn on."""
    replaces: StructureId | None = None
    version: str | None = None
    """That of the outline that it replaces, as it was looked at."""


class Carrying(Strict):
    id: StoredId
    outline: Outline
    levels: list[Annotated[int, Field(ge=0)]] = Field(min_length=1, max_length=MAX_RESULTS)
    """The slices that were drawn, as indices along the voxels' `axis`."""


class Verdict(Strict):
    verdict: Literal["accept", "reject"]
    version: str


class FindingVerdict(Strict):
    keys: list[str]
    verdict: Literal["accept", "dismiss", "restore"]


class Segmenting(Strict):
    names: list[str] | None = None
    where: dict[str, Any] | None = None


class StructureExport(Strict):
    name: str | None = None
    where: dict[str, Any] | None = None
    order: str | None = None
    masks: bool = False
    paths: bool = False
    """Name the files, whose paths often hold patients' names."""
