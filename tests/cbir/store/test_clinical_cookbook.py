"""The recipes about structures and volumes, against answers worked out from the true masks."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from benchmarks import protocol
from cbir.store.cookbook import recipes
from tests import bodies
from tests.database import empty

RECIPES = {recipe.name: recipe for recipe in recipes()}
HEARTS = {
    "a_diastole": (1, "normal"),
    "a_systole": (0.7, "normal"),
    "b_diastole": (1, "weak|old"),
    "b_systole": (0.9, "weak|old"),
}


@pytest.fixture(scope="module")
def truth(_shared, tmp_path_factory):
    """The masks, by the stem of each file."""
    empty(_shared)
    folder = tmp_path_factory.mktemp("clinic")
    files = dict(bodies.write_chest(folder, seed) for seed in range(4))
    rows = ["path,label,patient"]
    for seed, (name, (cavity, label)) in enumerate(HEARTS.items()):
        voxels, labels = bodies.heart(seed, cavity)
        files[bodies.write_nifti(folder / f"{name}.nii", voxels)] = {bodies.HEART[n]: labels == n for n in bodies.HEART}
        rows.append(f"{name}.nii,{label},MRN-{name[0]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    _shared.add(folder, labels=folder / "labels.csv")
    for path, masks in files.items():
        _shared.annotate(path, masks)
    return {path.stem: masks for path, masks in files.items()}


@pytest.fixture(scope="module")
def ask(_shared, truth):
    return lambda recipe, **values: _shared.cypher(RECIPES[recipe].standalone(**values))


def by_stem(rows, column, node="image"):
    return {Path(row[node]["path"]).stem: row[column] for row in rows}


def chests(truth):
    return {stem: masks for stem, masks in truth.items() if stem not in HEARTS}


def width(mask):
    return np.ptp(np.flatnonzero(mask.any(axis=0))) + 1


def test_census_counts_volumes_and_each_finding(ask):
    counts = {row["label"]: (row["volumes"], row["patients"]) for row in ask("census") if row["label"]}
    assert counts == {"normal": (2, 1), "weak": (2, 1), "old": (2, 1)}


def test_outlined(ask):
    rows = {row["name"]: (row["code"], row["part_of"], row["source"], row["outlines"]) for row in ask("outlined")}
    assert (len(rows), rows["left_ventricle"]) == (6, ("87878005", ["heart"], "drawn", 4))


def test_lungs(ask, truth):
    ratios = {stem: masks["left_lung"].sum() / masks["right_lung"].sum() for stem, masks in chests(truth).items()}
    assert by_stem(ask("lungs"), "ratio") == pytest.approx(ratios)
    areas = by_stem(ask("lungs"), "left_cm2")
    assert (areas["chest0"], areas["chest1"]) == (pytest.approx(truth["chest0"]["left_lung"].sum() * 0.06), None)


def test_cardiothoracic(ask, truth):
    ratios = {stem: width(m["heart"]) / width(m["left_lung"] | m["right_lung"]) for stem, m in chests(truth).items()}
    assert by_stem(ask("cardiothoracic"), "ratio") == pytest.approx(ratios)


def test_ejection_fraction(ask, truth):
    sizes = {stem: truth[stem]["left_ventricle"].sum() for stem in HEARTS}
    expected = [100 * (1 - sizes[f"{who}_systole"] / sizes[f"{who}_diastole"]) for who in "ba"]
    assert [row["ejection_fraction"] for row in ask("ejection-fraction")] == pytest.approx(expected)


def test_volume_by_diagnosis(ask, truth):
    for name, parts in ("myocardium", ["myocardium"]), ("heart", bodies.HEART.values()):
        ml = [0.02 * sum(truth[stem][part].sum() for part in parts) for stem in HEARTS]
        rows = {row["diagnosis"]: row["mean_ml"] for row in ask("volume-by-diagnosis", structure=name)}
        assert rows == pytest.approx({"normal": np.mean(ml[:2]), "weak": np.mean(ml[2:]), "old": np.mean(ml[2:])})


def test_borders(ask, truth):
    for name, masks in ("heart", chests(truth).values()), ("myocardium", [truth[stem] for stem in HEARTS]):
        beside = [other for own in masks for other in own if (ndimage.binary_dilation(own[name]) & own[other]).any()]
        expected = {(other, "touches it", beside.count(other)) for other in beside if other != name}
        expected |= {("left_ventricle", "lies in it", 4)} if name == "myocardium" else set()
        assert {(row["name"], row["how"], row["cases"]) for row in ask("borders", structure=name)} == expected


def test_spots_in_a_structure(ask):
    spots = by_stem(ask("spots-in-a-structure", structure="lung"), "spot", "owner")
    assert set(spots) == {"chest1", "chest3"}
    assert [(spot["x"] * 120, spot["y"] * 100) for spot in spots.values()] == [pytest.approx((34.5, 36.5), abs=1)] * 2


def test_regions_of_a_volume(_shared, ask):
    volume = _shared.volumes()[0]
    regions = _shared.regions(volume.id)
    largest = sorted(regions[1:], key=lambda region: (-region.area, region.id))[:10]
    assert [row["region"]["id"] for row in ask("regions-of-a-volume", volume=volume.id)] == [r.id for r in largest]
    bright = ask("hounsfield", image=volume.images[3].id, low=200, high=255)
    assert {row["region"]["volume"] for row in bright} == {volume.id}
    assert len(ask("subtree", region=f"{volume.id}:0")) == len(regions)


def test_published_outlines(_shared, ask, data):
    """It comes last, since it adds to the archive."""
    expected = {}
    for name, paths in (
        ("chest", ["cxr011.jpg"]),
        ("cardiac", ["patient002_diastole.nii.gz", "patient002_systole.nii.gz"]),
    ):
        _shared.add([data / name / "images" / path for path in paths], labels=data / name / "labels.csv")
        expected |= {path: protocol.truth(data / name, f"images/{path}") for path in paths}
    _shared.annotate(data / "chest" / "regions.csv")
    _shared.annotate(data / "cardiac" / "masks", names=data / "cardiac" / "structures.csv")
    chest, diastole, systole = expected.values()
    assert by_stem(ask("lungs"), "ratio")["cxr011"] == chest["left_lung"].sum() / chest["right_lung"].sum()
    (row,) = [row for row in ask("ejection-fraction") if row["label"] == "dilated"]
    voxel_ml = np.prod(nibabel.load(data / "cardiac" / "images" / paths[0]).header.get_zooms()) / 1000
    assert [row["diastole_ml"], row["systole_ml"]] == pytest.approx(
        [masks["left_ventricle"].sum() * voxel_ml for masks in (diastole, systole)]
    )
