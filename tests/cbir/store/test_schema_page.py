"""docs/graph.md against a live archive."""

import re
from pathlib import Path

import numpy as np
import pytest

from cbir.images import SAFE_TAGS
from cbir.store import schema
from tests import phantoms, scans

PAGE = (Path(__file__).parents[3] / "docs" / "graph.md").read_text(encoding="utf-8")
TYPES = {str: "string", int: "integer", float: "float", bool: "boolean", list: "list", bytes: "bytes"}
USERS_MAY_EDIT = {"label", "group", "label_source", "label_confidence"}
SELDOM = {
    "Image": {*USERS_MAY_EDIT, "left_path", "turn", "from_table", "table_patient", "group_is_arm", "dismissed"}
    | {"provisional", "unsorted", "edition"},
    "ImageData": {"deep"},
    "VolumeData": {"mixed_scales"},
    "Structure": {"confidence", "learned_from", "drawn_on"},
    "Absence": {"confidence", "learned_from"},
    "Concept": {"scheme", "code"},
    "Patient": {"by_table"},
    "Archive": {"removed", "unerased"},
}
"""What the archive here need not have."""


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| `")]


@pytest.fixture(scope="module")
def live(filled, tmp_path_factory):
    """With links, a volume and structures, and with each level of a patient's lineage missing in turn."""
    folder = tmp_path_factory.mktemp("lineages")
    for seed, tags in enumerate([{}, {"StudyInstanceUID": "1.4.1"}, {"SeriesInstanceUID": "1.5.1"}]):
        phantoms.write_dicom(folder / f"{seed}.dcm", phantoms.draw("head", 30 + seed)[0], PatientID="MRN-0099", **tags)
    stack, ball = scans.body((6, 24, 24))
    stack[0] = 0
    filled.add([folder, scans.write_series(folder / "mr", stack)])
    core = np.zeros_like(ball)
    core[3, 8, 14] = True
    filled.annotate(filled.volumes()[0].id, {"ball": ball, "core": core, "rest": ~ball, "stone": None})
    picture = np.zeros((phantoms.HEIGHT, phantoms.WIDTH), bool)
    picture[60:170, 50:130] = True
    filled.annotate(filled.images({"label": "chest"})[0].id, {"lung": picture, "stone": None})
    filled.link(2)
    return filled


def test_every_property_is_listed_with_its_type_and_unit(live):
    listed = set()
    for section in PAGE.split("\n### ")[1:]:
        for names, kind, meaning in rows(section):
            assert meaning
            owners = section.splitlines()[0].split(", ")
            listed |= {(owner, name, kind) for owner in owners for name in re.findall(r"`(\w+)`", names)}
    query = """
        CALL () { MATCH (n) RETURN labels(n)[0] AS owner, n UNION ALL MATCH ()-[n]->() RETURN type(n) AS owner, n }
        UNWIND keys(n) AS name
        WITH owner, name, valueType(n[name]) AS kind, head(collect(n[name])) AS value
        RETURN owner, name, value"""
    found = {(row["owner"], row["name"], TYPES[type(row["value"])]) for row in live.cypher(query)}
    possible = {("Image", name, TYPES[kind]) for name, (kind, _) in SAFE_TAGS.items()}
    possible |= {each for each in listed if each[1] in SELDOM.get(each[0], ())}
    users_own = {("Image", "age", "integer"), ("Image", "split", "string")}
    assert listed == (found - users_own) | possible
    assert {owner for owner, _, _ in listed} == {*schema.LABELS, "SIMILAR", "SLICE", "COVERS", "TOUCHES", "INSIDE"}
    assert {name for owner, name, _ in listed if owner == "Image"} - schema.BUILT_IN == USERS_MAY_EDIT


def test_every_relationship_is_listed(live):
    section = PAGE.partition("## Relationships")[2].partition("\n### ")[0]
    listed = {(start, kind.strip("`"), end) for kind, starts, end, _ in rows(section) for start in starts.split(", ")}
    found = live.cypher("MATCH (a)-[r]->(b) RETURN DISTINCT labels(a)[0], type(r), labels(b)[0]")
    assert listed - {("Concept", "PART_OF", "Concept")} == {tuple(row.values()) for row in found}


def test_the_indexes_are_listed(live):
    indexes = live.cypher("SHOW INDEXES YIELD labelsOrTypes, properties")
    for label in "Image", "Volume", "Region":
        sentence = re.search(rf"### {label}\n.*?([^.]*)\sare\sindexed", PAGE, re.DOTALL)[1]
        indexed = {row["properties"][0] for row in indexes if row["labelsOrTypes"] == [label]}
        assert set(re.findall(r"`(\w+)`", sentence)) == indexed


def test_regions_have_the_stated_units(live):
    image = live.images({"label": "chest"})[0]
    tree, regions = live.hierarchy(image.id), live.regions(image.id)
    assert max(tree.shape) == 256 >= len(regions)
    hounsfield = phantoms.draw("chest", int(Path(image.path).stem[-1]))[0] * 5.0 - 1000
    for number, region in enumerate(regions):
        y, x = (np.nonzero(tree.mask(number)) + np.array(0.5)) / np.reshape(tree.shape, (2, 1))
        assert region.area == pytest.approx(len(x) / tree.labels.size)
        assert (region.x, region.y) == pytest.approx((x.mean(), y.mean()))
        assert (region.left, region.right) == pytest.approx((x.min() - 0.5 / 256, x.max() + 0.5 / 256))
        assert np.pi * region.diameter_mm**2 / 4 == pytest.approx(region.area * 300 * 0.8 * 240 * 0.8)
        assert 0 <= region.brightness <= 1 and -1 <= region.contrast <= 1
        assert 0 < region.compactness <= 1 <= region.elongation
        assert np.linalg.norm(region.features) == pytest.approx(1, abs=1e-3)
        if region.area > 0.05:
            assert region.mean == pytest.approx(hounsfield[region.mask()].mean(), abs=10)
