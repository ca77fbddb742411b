"""Nothing is lost when a process dies, or when several work at once."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest

import cbir
from cbir.database import process
from cbir.database.folder import Folder
from tests import database, phantoms
from tests.processes import run, start, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")
ADDER = """
import sys, cbir
with cbir.open(sys.argv[1]) as archive:
    archive.add(sys.argv[2], progress=lambda state: print(state.report.added, flush=True))
"""


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for n in range(150):
        phantoms.write_png(folder / f"{n:03}.png", phantoms.KINDS[n % 3], n)
    return folder


def workers_of(pid):
    with contextlib.suppress(psutil.Error):
        return [child for child in psutil.Process(pid).children() if "cbir.workers" in " ".join(child.cmdline())]
    return []


def test_twenty_kills_lose_nothing(many, tmp_path):
    chance, folder = random.Random(0), Folder(tmp_path / "archive")
    victims = ["adder"] * 9 + ["worker"] * 7 + ["server"] * 4
    chance.shuffle(victims)
    with cbir.open(folder.root, cbir.Settings(regions=16), idle=0) as archive:
        for victim in victims:
            if len(archive) > 60:
                database.empty(archive, keep=[image.id for image in archive.images()[:20]])
            before = {image.id for image in archive.images()}
            command = [sys.executable, "-c", ADDER, str(folder.root), str(many)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as adder:
                confirmed = next(count for count in map(int, adder.stdout) if count)
                time.sleep(chance.uniform(0, 0.4))
                workers = workers_of(adder.pid)
                {"adder": adder, "worker": chance.choice(workers), "server": process.find(folder)}[victim].kill()
                if victim != "adder":  # It must go on by itself.
                    confirmed = next(count for count in map(int, adder.stdout) if count > confirmed + 32)
                    adder.kill()
                confirmed = max([confirmed, *map(int, adder.stdout)])
            wait_until(lambda workers=workers: not any(map(process.alive, workers)), 20)
            after = {image.id for image in archive.images()}
            assert before <= after
            assert len(after) >= len(before) + confirmed
            assert database.half_images(archive) == 0
        left = 150 - len(archive)
        report = archive.add(many)
        assert (report.added, report.unchanged, report.skipped) == (left, 150 - left, [])
        assert len({hit.path for hit in archive.search(many / "000.png", k=200)}) == len(archive) == 150


def test_ctrl_c_ends_cleanly(archive, location, many):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its children.
    adder = start("add", many, "--archive", location)
    wait_until(lambda: len(archive))
    os.killpg(adder.pid, signal.SIGINT)
    _, errors = adder.communicate(timeout=30)
    assert (adder.returncode, errors.strip().splitlines()[0][:12], len(errors.strip().splitlines())) == (
        130,
        "Interrupted.",
        1,
    )
    assert database.half_images(archive) == 0


def test_two_adders_and_a_searcher(archive, location, many):
    adders = [start("add", many, "--archive", location, "--json") for _ in range(2)]
    while any(adder.poll() is None for adder in adders):
        stored = len(archive)
        assert len(archive.search(many / "000.png", k=200)) >= stored
        time.sleep(0.1)
    assert sum(json.loads(adder.communicate()[0])["added"] for adder in adders) == 150
    assert len({image.path for image in archive.images()}) == len(archive) == 150
    assert database.half_images(archive) == 0


def test_a_full_disk_ends_cleanly_and_adding_resumes(many, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        with cbir.open(disk / "archive", idle=0) as archive:
            adder = start("add", many, "--archive", disk / "archive")
            wait_until(lambda: len(archive))
            with contextlib.suppress(OSError):
                (disk / "filler").write_bytes(bytes(400_000_000))
            _, errors = adder.communicate()
            assert (adder.returncode, errors.count("\n"), "disk" in errors) == (1, 1, True)
            (disk / "filler").unlink()
            assert run("add", many, "--archive", disk / "archive").returncode == 0
            assert (len(archive), database.half_images(archive)) == (150, 0)
    finally:
        cbir.stop(disk / "archive")
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_dask_cluster_that_loses_a_worker_builds_the_same_archive(archive, location, many):
    from distributed import LocalCluster

    def content():
        rows = database.content(archive)
        text = repr([row | {"image": row["image"] | {"serial": None}} for row in rows])
        for row in rows:
            text = text.replace(row["image"]["id"], row["image"]["path"])
        return text

    files = sorted(many.iterdir())[:60]
    archive.add(files)
    local = content()
    database.empty(archive)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        adder = start("add", *files, "--archive", location, "--scheduler", cluster.scheduler_address)
        wait_until(lambda: len(archive) or adder.poll() is not None)
        assert len(archive) < 60
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert adder.communicate()[0] == "Added 60 images.\n"
    assert (content() == local) is True
