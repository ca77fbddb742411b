"""The tests of a process share one real Neo4j.

By default it is a local server in a temporary folder. CBIR_TEST_NEO4J names another: `docker` for a container, or the
folder or URI of one that is empty.
"""

import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import cbir
from benchmarks.data import SHARED
from cbir import compiling
from tests import phantoms
from tests.database import reset, wipe

FIRST_HALF = tuple(f"tests/cbir/{name}/" for name in ("audit", "cli", "database", "ingest", "upgrading"))
"""They take about as long as all the others."""


def pytest_xdist_auto_num_workers(config):
    """Two processes share the tests, each with a server of its own. One file, or a named server, needs only one."""
    return 0 if os.environ.get("CBIR_TEST_NEO4J") or any(".py" in each for each in config.args) else 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each test always goes to the same process, so that a run can be repeated."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("first" if item.nodeid.startswith(FIRST_HALF) else "second"))


def pytest_xdist_setupnodes():
    """Or both processes would compile the same kernels, and a command could say so where silence is expected."""
    with compiling.meanwhile():
        pass


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Products of small matrices only lose by more threads, and by far when other tests want the cores."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real images. Tests that ask for it are skipped without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the evaluation images are absent: set CBIR_SHARED")
    return SHARED / "data"


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_archive(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CBIR_ARCHIVE", str(tmp_path_factory.mktemp("default") / "archive"))
        patch.setenv("CBIR_KEY_FILE", str(tmp_path_factory.mktemp("keys") / "key"))
        patch.setenv("CBIR_STANDBY", "0")
        yield


@pytest.fixture(scope="session")
def location(tmp_path_factory):
    """Where the shared server is, as text."""
    chosen = os.environ.get("CBIR_TEST_NEO4J")
    if chosen == "docker":
        from testcontainers.neo4j import Neo4jContainer

        with Neo4jContainer("neo4j:5.26") as container, pytest.MonkeyPatch.context() as patch:
            patch.setenv("NEO4J_PASSWORD", container.password)
            yield container.get_connection_url()
        return
    place = chosen or str(tmp_path_factory.mktemp("shared") / "archive")
    with cbir.open(place) as archive:
        if archive.cypher("MATCH (n) WHERE NOT (n:Archive OR n:PatternType OR n:PatternClass) RETURN 1 LIMIT 1"):
            pytest.exit(f"{place} holds data, and the tests would delete it")
        yield place
        wipe(archive)
    if not chosen:
        cbir.stop(place)


@pytest.fixture(scope="session")
def _shared(location):
    """One Archive for all tests, so that its workers start once."""
    with cbir.open(location) as archive:
        yield archive


@pytest.fixture
def archive(_shared):
    """An empty archive. Do not mix it with `filled` in one module."""
    reset(_shared)
    return _shared


@pytest.fixture(scope="session")
def collection(tmp_path_factory) -> Path:
    """A folder of drawn images of three kinds, and its labels.csv: see `phantoms.write_collection`."""
    return phantoms.write_collection(tmp_path_factory.mktemp("collection"))


@pytest.fixture(scope="module")
def filled(_shared, collection):
    """An archive of `collection`, for a module whose tests leave its images as they are."""
    reset(_shared)
    _shared.add(collection / "images", labels=collection / "labels.csv")
    return _shared
