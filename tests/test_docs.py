"""Every example of the manual runs, page by page, unless its fence says `skip`. So does every docstring's."""

import doctest
import inspect
import os
import re
import shutil
import sys
import typing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

import cbir
from tests import manual, phantoms, scans

PAGES = [manual.DOCS.parent / "README.md", *sorted(manual.DOCS.glob("*.md"))]
TUTORIALS = manual.DOCS / "tutorials"
posix = pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")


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
    scans.write_nifti(folder / "ct.nii.gz", scans.body()[0])
    return folder


@pytest.fixture
def at_desk(archive, desk, tmp_path, monkeypatch):
    """A working folder of its own, in which the archives that the examples name are the empty one."""
    if not archive.folder:
        pytest.skip("the examples use a folder")
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    for name in "teaching-file", "fetal-heads":
        Path(name).symlink_to(archive.folder)
    monkeypatch.setenv("CBIR_ARCHIVE", "teaching-file")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def names(archive, at_desk):
    """What an example may use."""
    assert archive.add("scans", labels="labels.csv").added == 24
    return {"archive": archive, "cbir": cbir, "image_id": archive.images()[0].id}


@posix
@pytest.mark.parametrize(
    "page", [page for page in PAGES if manual.EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, names):
    manual.run(page, names)


@posix
def test_the_tutorial_on_searching_finds_the_same_kind(at_desk):
    names = manual.run(TUTORIALS / "similar-cases.md", {})
    assert [hit.label for hit in names["hits"]] == ["knee"] * 5
    assert {hit.split for hit in names["better"]} == {"train"}
    assert Path("similar.png").exists() and Path("marked.png").exists()


def test_the_tutorial_on_measuring_gives_the_true_circumferences(at_desk):
    lines = ["path,spacing,circumference_mm"]
    Path("drawn").mkdir()
    for seed in range(9):
        path = phantoms.write_png(Path(f"ultrasound/{seed:03}.png"), "head", 50 + seed)
        head = ndimage.binary_fill_holes(np.asarray(Image.open(path)) > 60)
        if seed < 5:
            Image.fromarray(head).save(f"drawn/{path.name}")
        spacing = 0.2 + 0.03 * seed
        lines.append(f"{path},{spacing:.2f},{2 * np.sqrt(np.pi * head.sum()) * spacing:.1f}")
    Path("ultrasound.csv").write_text("\n".join(lines))
    table = manual.run(TUTORIALS / "measure-all.md", {})["table"]
    assert len(table) == 4
    assert list(table.found) == pytest.approx(list(table.sonographer), rel=0.1)
    assert len(Path("heads.csv").read_text().splitlines()) == 1 + 9


def test_the_tutorial_on_auditing_excludes_a_leak(at_desk, archive):
    ImageOps.mirror(Image.open("scans/head0.png")).save("scans/copy.png")
    with Path("labels.csv").open("a") as table:
        table.write("scans/copy.png,head,head-9,50,test\n")
    manual.run(TUTORIALS / "audit-a-data-set.md", {})
    assert [Path(image.path).name for image in archive.images({"split": "excluded"})] == ["copy.png"]
    assert "excluded" in Path("clean.csv").read_text()


@pytest.mark.parametrize("page", [*PAGES, *sorted(TUTORIALS.iterdir())], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}, anchor


def public_functions():
    """Those of the package and of an Archive, which need examples, and those of the types that users receive."""
    named = [getattr(cbir, name) for name in cbir.__all__]
    members = {kind: inspect.getmembers(kind, inspect.isfunction) for kind in filter(inspect.isclass, named)}
    methods = {kind: [each for name, each in found if name[0] != "_"] for kind, found in members.items()}
    main = [*methods.pop(cbir.Archive), *filter(inspect.isfunction, named)]
    return main, [each for found in methods.values() for each in found if each.__module__.startswith("cbir")]


def test_public_functions_are_documented_and_their_hints_resolve():
    main, others = public_functions()
    for function in main + others:
        hints, text = typing.get_type_hints(function), inspect.getdoc(function) or ""
        assert text and "return" in hints, function
        assert [name for name in hints if name != "return" and not re.search(rf"\b{name}\b", text)] == [], function
        assert function in others or ">>>" in text, function


def test_every_type_that_users_receive_is_exported():
    def kinds(hint):
        return {hint} if inspect.isclass(hint) else {kind for part in typing.get_args(hint) for kind in kinds(part)}

    exported = [getattr(cbir, name) for name in cbir.__all__]
    hints = [typing.get_type_hints(each)["return"] for functions in public_functions() for each in functions]
    for kind in filter(inspect.isclass, exported):
        hints += [hint for name, hint in typing.get_type_hints(kind).items() if name[0] != "_" and name != "search"]
    ours = {kind for hint in hints for kind in kinds(hint) if kind.__module__.startswith("cbir.")}
    assert [kind for kind in ours if kind not in exported] == []
    assert cbir.__version__[0].isdigit()


def test_docstring_examples_run(names):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    main, others = public_functions()
    for function in main + others:
        runner.run(doctest.DocTestParser().get_doctest(function.__doc__ or "", names, function.__qualname__, None, 0))
    assert (runner.failures, runner.tries > len(main)) == (0, True)


def test_an_archive_can_be_iterated(names):
    assert list(names["archive"]) == names["archive"].images()
