"""Ctrl-C, forks, and an outside server that fails."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import cbir
from cbir.store import graph
from cbir.store.connecting import connection, line
from tests.processes import start, wait_until
from tests.proxy import Proxy

SLOW = "CREATE (:Note) WITH 1 AS one UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a % b)"
COMMIT = b"\x00\x02\xb0\x12\x00\x00"
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork, and no signal for one process")


def notes(archive):
    return len(archive.cypher("MATCH (n:Note) DELETE n RETURN 1", write=True))


def slow_query_runs(archive):
    running = archive.cypher("SHOW TRANSACTIONS YIELD currentQuery")
    return any(row["currentQuery"] == SLOW for row in running)


@pytest.fixture
def ctrl_c():
    """A background job ignores it, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@posix
def test_ctrl_c_rolls_back_the_command(filled, location, ctrl_c):
    command = start("cypher", SLOW, "--write", "--archive", location)
    wait_until(lambda: slow_query_runs(filled))
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=30)[1]
    wait_until(lambda: not slow_query_runs(filled), 30)
    assert (command.returncode != 0, notes(filled)) == (True, 0)


@posix
@pytest.mark.parametrize("ours", [False, True])
def test_ctrl_c_rolls_back_and_the_next_query_works(filled, ctrl_c, ours):
    def press():
        wait_until(lambda: slow_query_runs(filled))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        if ours:
            graph.write(filled._store.connection, lambda transaction: transaction.run(SLOW))
        filled.cypher(SLOW, write=True)
    assert (filled.cypher("RETURN 7 AS n"), notes(filled)) == ([{"n": 7}], 0)
    wait_until(lambda: not slow_query_runs(filled), 30)


@posix
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_at_any_moment_never_mixes_up_answers(filled):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        for n in range(40):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001 + n / 7000)
                for _ in range(50):
                    assert filled.cypher("RETURN $n AS n, range(1, 3000) AS filler", {"n": n})[0]["n"] == n
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


FORKING = """
import multiprocessing, os, sys
import cbir

def ask(n):
    wanted = ids[n % len(ids)]
    return archive.image(wanted).id == wanted and (n % 10 or archive.search(wanted, k=1)[0].id == wanted)

archive = cbir.open(sys.argv[1])
ids = [image.id for image in archive.images()]
archive.search(ids[0])
rows = iter(archive.stream("UNWIND range(1, 20000) AS n RETURN n"))
next(rows)
len(archive)
held = lambda: sorted(archive.folder.glob("run/*.lease") if archive.folder else archive._store.cache._folder.iterdir())
before = held()
for closing in (False, True):
    if not (child := os.fork()):
        if closing:
            assert ask(0)
            archive.close()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
assert held() == before
with multiprocessing.get_context("fork").Pool(3) as pool:
    assert all(pool.map(ask, range(100), 1))
assert sum(1 for _ in rows) == 19999 and ask(0)
"""


@posix
@pytest.mark.parametrize("outside", [False, True])
def test_forked_children_get_right_answers_and_harm_nothing(filled, location, outside):
    command = [sys.executable, "-c", FORKING, filled.address.uri if outside else location]
    environment = os.environ | {"NEO4J_PASSWORD": filled.address.password}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def proxy(filled, monkeypatch):
    if not filled.folder:
        pytest.skip("the proxy stands only before a server of the tests' own")
    monkeypatch.setenv("NEO4J_PASSWORD", filled.address.password)
    with contextlib.closing(Proxy(int(filled.address.uri.rpartition(":")[2]))) as proxy:
        yield proxy


class Clock:
    """Time that passes only in the pauses between tries."""

    def __init__(self, on_tick):
        self._now, self._on_tick = 0.0, on_tick

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds
        self._on_tick(self._now)


@pytest.mark.parametrize("outage", [35, 1000])
def test_a_failover_is_waited_out_but_not_for_ever(filled, proxy, monkeypatch, outage):
    clock = Clock(lambda now: setattr(proxy, "mode", "refuse" if now < outage else "pass"))
    with cbir.open(proxy.uri) as outside:
        monkeypatch.setattr(connection, "time", clock)
        proxy.mode = "refuse"
        proxy.drop()
        with pytest.raises(cbir.ServerError, match="Cannot reach") if outage > 60 else contextlib.nullcontext():
            assert len(outside) == len(filled)
        assert 35 <= clock.monotonic() < 60
        proxy.mode = "pass"
        assert len(outside) == len(filled)


def test_a_server_that_hangs_is_given_up(filled, proxy, monkeypatch):
    monkeypatch.setattr(line, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(connection, "FAILOVER_SECONDS", 0.2)
    proxy.patience = 1
    with cbir.open(proxy.uri) as outside:
        proxy.mode, began = "hang", time.monotonic()
        for use in (lambda: len(outside), lambda: cbir.open(proxy.uri)):
            with pytest.raises(cbir.ServerError, match="Cannot reach"):
                use()
        assert time.monotonic() - began < 25
        proxy.mode = "pass"
        assert len(outside) == len(filled)


def test_a_dropped_write_happens_once(filled, proxy):
    with cbir.open(proxy.uri) as outside:
        proxy.drop_after = b"CREATE (:Note)"
        outside.cypher("CREATE (:Note)", write=True)
        assert (proxy.drop_after, notes(filled)) == (None, 1)
        proxy.drop_after = COMMIT
        with pytest.raises(cbir.ServerError, match="whether it took effect"):
            outside.cypher("CREATE (:Note)", write=True)
    wait_until(lambda: notes(filled) == 1, 10)


def test_a_read_carries_the_bookmark_of_the_write_before_it(filled, proxy):
    with cbir.open(proxy.uri) as outside:
        outside.cypher("CREATE (:Note)", write=True)
        bookmark = graph.state(filled._store.connection).bookmark
        proxy.drop()
        proxy.sent.clear()
        assert len(outside.cypher("MATCH (n:Note) RETURN n")) == notes(filled)
        assert bookmark.encode() in proxy.sent
