import csv
import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir import cli
from tests import database, phantoms
from tests.processes import run

NAMES = """demo add label search show serve browser cypher link evaluate duplicates export remove backup restore status
    stop upgrade annotate segment structures audit"""


@pytest.fixture
def call(filled, location):
    """Runs a command in this process, and gives what it printed."""

    def call(*arguments, **options):
        words = [*map(str, arguments), "--archive", location]
        return CliRunner().invoke(cli.cbir, words, catch_exceptions=False, **options).stdout

    return call


def test_every_command_takes_an_archive_and_help_loads_nothing_heavy():
    assert set(cli.cbir.commands) == set(NAMES.split())
    assert all("location" in {option.name for option in command.params} for command in cli.cbir.commands.values())
    check = "import sys, cbir.cli; print(sorted({'numpy', 'neo4j', 'numba', 'PIL'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


def test_search_prints_what_python_gives(call, filled, collection, tmp_path):
    query = collection / "images/head0.png"
    flags = "-k 3 --box 120,140,180,190 --where label=head,bone --where age=40.. --other-patients --explain --json"
    printed = json.loads(call("search", query, *flags.split(), "--save", tmp_path / "out.png"))
    where = {"label": ["head", "bone"], "age": (40, None)}
    hits = filled.search(query, 3, box=(120, 140, 180, 190), where=where, other_patients=True)
    for row, hit in zip(printed, hits, strict=True):
        assert [row[key] for key in ("id", "path", "frame", "score", "box")] == [
            hit.id,
            hit.path,
            0,
            hit.score,
            list(hit.box),
        ]
        assert sum(part["share"] for part in row["explain"]) == pytest.approx(hit.score)
    assert Image.open(tmp_path / "out.png").width > 400
    assert call("search", query).splitlines()[2].endswith(str(query))


def test_cypher_prints_three_forms_and_keeps_text_as_text(call):
    query = "RETURN $a AS a, $b AS b, $c AS c, $d AS d"
    given = ["-p", "a=500", "-p", "b==1+1", "-p", "c=1234567890123e45", "-p", "d=\x1b[2J007"]
    assert json.loads(call("cypher", query, *given, "--json")) == [
        {"a": 500, "b": "=1+1", "c": "1234567890123e45", "d": "\x1b[2J007"}
    ]
    assert list(csv.reader(io.StringIO(call("cypher", query, *given, "--csv"))))[1][:2] == ["500", "'=1+1"]
    assert call("cypher", query, *given).splitlines()[2].split() == ["500", "=1+1", "1234567890123e45", r"\x1b[2J007"]
    assert json.loads(call("cypher", "-", "--json", input="MATCH (i:Image) RETURN i LIMIT 1"))[0]["i"]["_labels"] == [
        "Image"
    ]
    with pytest.raises(cbir.CypherError, match="--write"):
        call("cypher", "CREATE (:Note)")


def test_status_shows_how_to_connect_but_not_the_password(call, filled):
    assert json.loads(call("status", "--json"))["images"] == 24
    assert filled.address.uri in call("status")
    assert filled.address.password not in call("status") + call("status", "--json")


def test_add_label_and_remove(call, filled, tmp_path):
    phantoms.write_png(tmp_path / "new/007.png", "head", 50)
    (tmp_path / "new/notes.txt").write_text("no picture")
    (tmp_path / "t.csv").write_text("Filename;Label\n007;x\n008;y\n")
    assert json.loads(call("add", tmp_path / "new", "--dry-run", "--json"))["images"] == 1
    report = json.loads(call("add", tmp_path / "new", "--json"))
    assert (report["added"], report["skipped"][0]["path"]) == (1, str(tmp_path / "new/notes.txt"))
    assert "Labelled 1 image" in call("label", tmp_path / "t.csv")
    assert "takes 1 image" in call("remove", "--path", tmp_path / "new", input="n\n")
    assert len(filled) == 25
    call("remove", "--path", tmp_path / "new", "--yes")
    assert len(filled) == 24


def test_show_draws_a_file_or_a_stored_image(call, filled, collection, tmp_path):
    for n, arguments in enumerate([[collection / "images/head0.png"], [filled.images()[0].id, "--patterns"]]):
        call("show", *arguments, "--save", tmp_path / f"{n}.png")
        assert len(Image.open(tmp_path / f"{n}.png").convert("RGB").getcolors(1 << 24)) > 100


def test_a_picture_is_never_saved_over_an_image(call, collection, tmp_path):
    query, stored = phantoms.write_png(tmp_path / "query.png"), collection / "images/bone0.png"
    before = query.read_bytes(), stored.read_bytes()
    for command, target in ("search", query), ("search", stored), ("show", query):
        with pytest.raises(cbir.InputError, match="another name"):
            call(command, query, "--save", target)
    assert (query.read_bytes(), stored.read_bytes()) == before


def test_the_demo_adds_the_samples_and_searches_them(call, filled):
    before = {image.id for image in filled.images()}
    shown = json.loads(call("demo", "--json"))
    database.empty(filled, keep=before)
    assert (shown["report"]["added"] > 30, shown["report"]["skipped"]) == (True, [])
    assert [hit["label"] for hit in shown["hits"][:3]] == ["brain MR"] * 3
    _, ventricles, [brain] = shown["answers"].values()
    assert ventricles[0]["box"] == pytest.approx([52, 28, 76, 44], abs=6)
    assert brain["ml"] == pytest.approx(892, rel=0.25)  # The voxels above 200, in all 24 slices


def test_a_mistyped_archive_is_one_line_and_is_not_made(tmp_path):
    done = run("search", "a.png", "--archive", tmp_path / "typo")
    assert (done.returncode, done.stderr.count("\n"), "no archive" in done.stderr) == (1, 1, True)
    assert not (tmp_path / "typo").exists()
