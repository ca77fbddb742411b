"""A researcher's whole job, by the commands."""

import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir.cli import cbir as command
from tests import bodies
from tests.training import brief_training  # noqa: F401


def test_annotate_segment_review_and_export(archive, location, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(command, [*line.split(), "-a", location], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    masks = [bodies.write_chest(tmp_path / "scans", seed)[1] for seed in range(3)]
    archive.add("scans")
    Image.fromarray(masks[0]["heart"]).save("heart.png")
    Image.fromarray(masks[1]["heart"].astype(np.uint8) * 2).save("labels.png")
    assert run("annotate scans/chest0.dcm heart=heart.png --absent mass") == "Stored 1 outline (1 declared absent).\n"
    assert run("annotate scans/chest1.png labels.png --name 2=heart") == "Stored 1 outline.\n"
    with pytest.raises(cbir.OutdatedError, match="--overwrite"):
        run("annotate scans/chest1.png heart=heart.png")
    assert run("segment heart").startswith("Found 1 outline (2 unchanged).")
    assert run("structures").endswith("3 structures (1 model-labelled).\n")
    (found,) = json.loads(run("structures heart --where source=found --where area_mm2=1.. --json"))
    assert found["area_mm2"] == pytest.approx(masks[2]["heart"].sum() * 6, rel=0.1)
    assert run(f"structures --accept {found['id']}") == "Accepted 1 outline.\n"
    rows = csv.DictReader(run("structures --csv").splitlines())
    assert [row["source"] for row in rows] == ["drawn", "drawn", "accepted"]
    assert run("structures heart --export out") == "Wrote 3 structures to out.\n"
    assert len(list((tmp_path / "out").glob("*_heart.png"))) == 3
    assert "thorax" in run("structures mass --part-of thorax")
    with pytest.raises(cbir.InputError, match="known names"):
        run("structures haert")
