import itertools
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import cbir
from cbir import workers
from tests.jobs import misbehave, misbehave_in_workers
from tests.processes import wait_until

pytestmark = [pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals"), pytest.mark.timeout(60)]


def results(jobs, **options):
    return [result for _, result in workers.mapped(misbehave, jobs, **options)]


def test_results_come_in_order_here_and_elsewhere_with_progress():
    told = []
    assert results([*range(40), "print"], progress=lambda *state: told.append(state)) == [*range(40), "print"]
    assert told == [(done, 41) for done in range(1, 42)]
    with ThreadPoolExecutor(3) as executor:
        assert results(range(40), executor=executor) == list(range(40))


def test_a_job_that_kills_its_worker_is_blamed_alone():
    assert results(["a", "die", "b", "c"], crashed=str.upper) == ["a", "DIE", "b", "c"]
    with pytest.raises(cbir.Error, match="died"):
        results(["die"])


def test_a_worker_that_dies_while_answering_does_not_hang_the_rest(tmp_path):
    assert results([tmp_path / "died", "b", "c"]) == [tmp_path / "died", "b", "c"]
    assert (tmp_path / "died").exists()


def test_an_error_is_raised_as_it_is_and_ends_the_work_under_way():
    before = set(psutil.Process().children())
    with workers.Workers() as own, pytest.raises(cbir.InputError, match="no such thing"):
        list(own.map(misbehave, ["refuse", "hang", "hang", "hang"]))
    wait_until(lambda: own.close() or set(psutil.Process().children()) <= before, 20)


def test_endless_jobs_are_taken_a_few_at_a_time():
    jobs = itertools.count()
    assert next(workers.mapped(misbehave, jobs)) == (0, 0)
    assert next(jobs) < 10_000


def test_a_forked_daemon_has_workers_of_its_own():
    assert results("ab") == ["a", "b"]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(misbehave_in_workers, ["cd"]) == ["c", "d"]
    assert results("ef") == ["e", "f"]
