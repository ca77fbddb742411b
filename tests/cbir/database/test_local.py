"""The life of one archive's own server. These tests run in order, so that it is started as seldom as may be."""

import contextlib
import json
import shutil
import socket
import sys
import time
import zipfile

import click
import neo4j
import psutil
import pytest

import cbir
from cbir import cli
from cbir.database import process
from cbir.database.folder import MARKER, Folder
from cbir.database.local import LocalServer
from tests import database, phantoms
from tests.processes import run, start, wait_until


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An archive that two processes made at once."""
    folder = Folder(tmp_path_factory.mktemp("local") / "Röntgen 手 archive")
    scan = phantoms.write_dicom(folder.root.parent / "scan.dcm", phantoms.draw("head", 0)[0], PatientID="A-1")
    adders = [start("add", scan, "--archive", folder.root, "--json") for _ in range(2)]
    outputs = [adder.communicate() for adder in adders]
    try:
        assert [errors for _, errors in outputs] == ["", ""]
        assert sorted(json.loads(report)["added"] for report, _ in outputs) == [0, 1]
        yield folder
    finally:
        cbir.stop(folder.root)


def test_it_outlives_the_commands_and_listens_on_loopback_alone(home):
    listening = [link.laddr.ip for link in process.find(home).net_connections() if link.status == "LISTEN"]
    assert len(listening) == 2
    assert all(address.endswith("127.0.0.1") for address in listening)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_the_folder_is_its_owners_alone(home):
    assert [path.stat().st_mode & 0o077 for path in (home.root, home.password, home.key)] == [0, 0, 0]
    assert home.password.read_text() not in " ".join(process.find(home).cmdline())


def test_cypher_cannot_read_the_key(home):
    with cbir.open(home.root) as archive:
        for url in (home.key.as_uri(), "file:///../../key"):
            with pytest.raises(cbir.CypherError):
                archive.cypher("LOAD CSV FROM $url AS line RETURN line", {"url": url})


def test_a_wrong_password_gives_the_remedy(home, monkeypatch):
    with cbir.open(home.root) as archive:
        monkeypatch.setenv("NEO4J_PASSWORD", "not the one")
        done = run("status", "--archive", archive.address.uri)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "NEO4J_PASSWORD" in done.stderr


def test_a_bolt_client_keeps_it_up_and_then_it_stops(home):
    with cbir.open(home.root, idle=1) as archive:
        address, server = archive.address, process.find(home)
        driver = neo4j.GraphDatabase.driver(address.uri, auth=(address.username, address.password))
        driver.verify_connectivity()
    with driver:
        time.sleep(8)
        assert process.alive(server)
    wait_until(lambda: not process.alive(server))


def test_a_port_stays_the_same_unless_it_is_taken(home):
    bolt, http = json.loads((home.run / "ports.json").read_text())
    with socket.create_server(("127.0.0.1", bolt)), cbir.open(home.root) as archive:
        assert len(archive) == 1
        assert f":{bolt}" not in archive.address.uri
        assert f":{http}/" in archive.address.browser


def test_a_backup_restores_all_and_overwrites_nothing(home, tmp_path):
    file, copy = tmp_path / "backup.zip", tmp_path / "copy"
    with cbir.open(home.root) as archive:
        before = database.content(archive)
        cbir.backup(home.root, file)
        assert len(archive) == 1  # An open Archive starts its server again.
    with pytest.raises(cbir.ArchiveError, match="exists"):
        cbir.backup(home.root, file)
    with pytest.raises(cbir.ArchiveError, match="holds an archive"):
        cbir.restore(file, home.root)
    (tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-1000])
    with pytest.raises(cbir.ArchiveError, match="not a whole backup"):
        cbir.restore(tmp_path / "cut.zip", home.root, overwrite=True)
    assert process.find(home)

    cbir.restore(file, copy)
    (copy / MARKER).write_bytes(b"")
    cbir.restore(file, copy, overwrite=True)
    with cbir.open(copy, idle=0) as restored:
        assert database.content(restored) == before
        assert restored.remove(patient="A-1", dry_run=True) == 1
    assert process.find(Folder(copy)) is None


def test_a_copy_on_the_originals_port_is_never_taken_for_it(home, tmp_path):
    with cbir.open(home.root) as archive:
        streams = [archive.stream("UNWIND range(1, 9000) AS n RETURN n") for _ in range(2)]
        assert [len(list(stream)) for stream in streams] == [9000, 9000]  # So that it has several connections.
        uri = archive.address.uri
        cbir.stop(home.root)
        copy = Folder(shutil.copytree(home.root, tmp_path / "copy"))
        assert not set(LocalServer(copy, 0, dict)._choose_ports()) & set(LocalServer(home, 0, dict)._ports())
        shutil.copy(home.run / "ports.json", copy.run)
        with cbir.open(copy.root, idle=0) as twin:
            assert twin.address.uri == uri
            archive.cypher("CREATE (:Note)", write=True)
            assert [len(each.cypher("MATCH (n:Note) RETURN n")) for each in (archive, twin)] == [1, 0]
        assert process.find(copy) is None  # The lease that was copied holds nothing up.

        # The copy takes the original's place, while the original's server still runs.
        home.root.rename(tmp_path / "moved")
        with pytest.raises(cbir.ArchiveError, match="no archive"):
            len(archive)
        copy.root.rename(home.root)
        assert (len(archive), archive.cypher("MATCH (n:Note) RETURN n")) == (1, [])
        assert process.find(Folder(tmp_path / "moved")) is None


def test_stop_ends_it(home):
    assert run("stop", "--archive", home.root).stdout == "Stopped.\n"
    assert process.find(home) is None
    assert not cbir.stop(home.root)


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / MARKER).write_text('{"format": 99}')
    with pytest.raises(cbir.ArchiveError, match=r"format 99.*Upgrade"):
        cbir.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [MARKER]
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as bundle:
        bundle.write(tmp_path / MARKER, MARKER)
    with pytest.raises(cbir.ArchiveError, match="format 99"):
        cbir.restore(tmp_path / "new.zip", tmp_path / "restored")
    assert not (tmp_path / "restored").exists()


def test_only_commands_that_add_make_an_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, typo = str(phantoms.write_png(tmp_path / "a.png")), tmp_path / "archvie"
    for name, command in cli.cbir.commands.items():
        if name not in ("add", "demo", "serve", "restore"):
            arguments = [file for each in command.params if isinstance(each, click.Argument) and each.required]
            with contextlib.suppress(cbir.Error, click.UsageError):
                command.main(
                    [*(arguments or [file] * (name == "search")), "--archive", str(typo)], standalone_mode=False
                )
            assert not typo.exists(), name
    done = run("search", file, "--archive", typo)
    assert (done.returncode, "There is no archive" in done.stderr) == (1, True)


def test_a_folder_of_other_files_is_not_made_an_archive(tmp_path):
    phantoms.write_png(tmp_path / "scan.png")
    with pytest.raises(cbir.ArchiveError, match="holds other files"):
        cbir.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["scan.png"]


def test_an_unreachable_server_gives_one_line():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = run("status", "--archive", f"neo4j://user:secret@127.0.0.1:{closed.getsockname()[1]}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Cannot reach Neo4j" in done.stderr
    assert "secret" not in done.stderr


def test_it_starts_though_a_new_process_shows_no_command_line_yet(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(psutil.Process, "cmdline", lambda _: [])
        archive = cbir.open(tmp_path / "archive", idle=0)
    with archive:
        assert len(archive) == 0
