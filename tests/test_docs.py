"""Every Python and shell example of the manual runs, page by page, unless its fence says `skip`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cbir
from tests import phantoms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLE_ID = "3f2a9c0d5e7b1a44"


@pytest.fixture(scope="module")
def desk(tmp_path_factory, collection):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(collection / "images", folder / "scans")
    labels = (collection / "labels.csv").read_text().replace("images/", "scans/").replace(",bone,", ",knee,")
    (folder / "labels.csv").write_text(labels)
    (folder / "patients.csv").write_text("patient_id,diagnosis\nMRN-0001,nodule\n")
    outlines = (f"scans/head{n}.png,disc,{','.join(map(str, phantoms.draw('head', n)[1]))}\n" for n in range(4))
    (folder / "regions.csv").write_text("path,label,left,top,right,bottom\n" + "".join(outlines))
    (folder / "question.cypher").write_text("RETURN 1")
    phantoms.write_dicom(folder / "knee.dcm", phantoms.draw("bone", 40)[0])
    phantoms.write_dicom(folder / "cine.dcm", np.stack([phantoms.draw("chest", n)[0] for n in range(40, 54)]))
    phantoms.write_png(folder / "chest.png")
    return folder


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, archive, desk, tmp_path, monkeypatch):
    if not archive.folder:
        pytest.skip("the examples use a folder")
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    Path("teaching-file").symlink_to(archive.folder)
    monkeypatch.setenv("CBIR_ARCHIVE", "teaching-file")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert archive.add("scans", labels="labels.csv").added == 24
    image, names = archive.images()[0].id, {"archive": archive, "cbir": cbir}
    for language, example in EXAMPLE.findall(page.read_text("utf-8").replace(EXAMPLE_ID, image)):
        if language == "python":
            exec(compile(example, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-ec", example], capture_output=True, text=True, timeout=200)
            assert done.returncode == 0, f"{example}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}, anchor
