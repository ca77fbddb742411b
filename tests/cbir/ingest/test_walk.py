import os
import sys

import pytest

from cbir.ingest.walk import FoundFile, Skipped, walk

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"abc")


def names(folder, entries):
    return [
        os.path.relpath(entry.path, folder).replace(os.sep, "/") for entry in entries if isinstance(entry, FoundFile)
    ]


def test_files_come_in_order_with_size_and_time(tmp_path):
    make(tmp_path, "b/2", "b/1", "a", "c/d/e")
    entries = list(walk([tmp_path]))
    assert names(tmp_path, entries) == ["a", "b/1", "b/2", "c/d/e"]
    status = (tmp_path / "a").stat()
    assert entries[0] == FoundFile(str(tmp_path / "a"), f"3 {status.st_mtime_ns} {status.st_ctime_ns}")


def test_a_folder_is_not_listed_before_its_turn(tmp_path):
    make(tmp_path, "a", "b/1")
    entries = walk([tmp_path])
    next(entries)
    make(tmp_path, "b/2")
    assert names(tmp_path, entries) == ["b/1", "b/2"]


def test_clutter_and_archives_are_passed_over(tmp_path):
    make(tmp_path, "a", ".DS_Store", "._a", ".git/x", "Thumbs.db", "__MACOSX/a", "old/cbir-archive", "old/preview.jpg")
    assert [entry.path for entry in walk([tmp_path])] == [str(tmp_path / "a")]
    assert [entry.reason for entry in walk([tmp_path / "old"])] == ["an archive, not a folder of images"]
    assert names(tmp_path, walk([tmp_path / ".git"])) == [".git/x"]


def test_sources_that_overlap_give_each_file_once(tmp_path):
    make(tmp_path, "a/1", "a/2")
    assert names(tmp_path, walk([tmp_path / "a/2", tmp_path / "a", tmp_path / "a/../a"])) == ["a/1", "a/2"]


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("*.png", {"x.PNG", "b/scout/y.png"}),
        ("scout/", {"b/scout/y.png"}),
        ("**/scout/*", {"b/scout/y.png"}),
        ("./b/z", {"b/z"}),
        ("*outer*", set()),
        ("{}/b", {"b/z", "b/scout/y.png"}),
    ],
)
def test_exclude(tmp_path, pattern, gone):
    source, files = tmp_path / "outer" / "scans", {"x.PNG", "b/z", "b/scout/y.png"}
    make(source, *files)
    assert set(names(source, walk([source], [pattern.format(source)]))) == files - gone


@posix
def test_links_and_pipes_do_no_harm(tmp_path):
    make(tmp_path, "in/b/file", "elsewhere/wanted", "unwanted")
    source = tmp_path / "in"
    links = {"a": "b/file", "c": "b", "b/up": "..", "b/top": "../..", "d": "../elsewhere", "gone": "x", "self": "self"}
    for name, target in links.items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe")
    entries = list(walk([source, tmp_path / "missing"]))
    assert names(tmp_path, entries) == ["in/b/file", "elsewhere/wanted"]
    assert [entry for entry in entries if isinstance(entry, Skipped)] == [
        Skipped(str(source / "gone"), "a link that leads nowhere"),
        Skipped(str(source / "pipe"), "not a regular file"),
        Skipped(str(source / "self"), "a link that leads nowhere"),
        Skipped(str(tmp_path / "missing"), "no such file or directory"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_skipped_under_a_printable_name(tmp_path):
    make(tmp_path, os.fsdecode(b"R\xf6ntgen"), "ok")
    skipped, found = walk([tmp_path])
    assert "UTF-8" in skipped.reason
    assert skipped.path.encode().endswith(b"ntgen")
    assert found.path == str(tmp_path / "ok")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user whom permissions bind")
def test_an_unreadable_folder_is_skipped(tmp_path):
    make(tmp_path, "locked/a", "z")
    (tmp_path / "locked").chmod(0)
    skipped, found = walk([tmp_path])
    (tmp_path / "locked").chmod(0o700)
    assert "permission" in skipped.reason
    assert found.path == str(tmp_path / "z")
