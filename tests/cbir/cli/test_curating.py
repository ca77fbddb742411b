import json
import shutil
from dataclasses import fields

import pytest
from click.testing import CliRunner

from cbir.cli import cbir as command
from cbir.evaluation.results import Evaluation
from tests import database


@pytest.fixture
def run(filled, location):
    def printed(*arguments, archive=location):
        result = CliRunner().invoke(command, [*map(str, arguments), "--archive", archive], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return printed


def test_evaluate(run, filled, tmp_path):
    expected = filled.evaluate(methods=["pattern"], k=3, queries=9)
    asked = "evaluate", "--method", "pattern", "-k", 3, "--queries", 9
    assert run(*asked, "--save", tmp_path / "curves.pdf") == f"{expected}\n"
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    printed = run(*asked, "--json")
    assert list(printed) == [field.name for field in fields(Evaluation)]
    assert printed["methods"]["pattern"]["classes"]["bone"]["map"] == vars(
        expected.methods["pattern"].classes["bone"].map
    )


def test_link(run):
    assert run("link", "-k", 2, "--json") == {"links": 48}
    assert run("link", "--other-patients") == "Stored 240 SIMILAR relationships.\n"


def test_export(run, tmp_path):
    target = tmp_path / "heads.csv"
    assert run("export", target, "--where", "label=head", "--json") == {"target": str(target), "images": 8}
    assert "head0.png" not in target.read_text()
    assert "24 images" in run("export", target, "--paths", "--overwrite")
    assert "head0.png" in target.read_text()


def test_duplicates(run, filled, collection, tmp_path):
    shutil.copy(collection / "images" / "bone0.png", tmp_path / "again.png")
    (tmp_path / "labels.csv").write_text("path,split,group\nagain.png,leak,bone-0\n")
    filled.add(tmp_path / "again.png", labels=tmp_path / "labels.csv")
    try:
        (group,) = run("duplicates", "--across", "split", "--where", "split=train,leak", "--json")
        assert {"leak", "train"} == {image["split"] for image in group["images"]}
        assert "again.png" in run("duplicates")
    finally:
        database.empty(filled, keep=[image.id for image in filled.images() if not image.path.startswith(str(tmp_path))])


def test_browser_says_how_to_get_in_and_prints_no_password(run, filled, monkeypatch):
    address, opened = filled.address, []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("cbir.cli.options.has_screen", lambda: True)
    if filled.folder:
        printed = run("browser")
        assert address.browser in printed and opened[0] in printed
        assert address.password not in printed
        assert (filled.folder / "run" / "browser.html").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("NEO4J_PASSWORD", address.password or "")
    outside = run("browser", archive=address.uri)
    assert "outside server" in outside and ":style node {" in outside
    assert len(opened) == bool(filled.folder)
