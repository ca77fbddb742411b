"""Mapping a function over jobs, in order, on this machine's cores or on any executor.

Each local worker is a process with pipes of its own, served by one thread. So a death, even halfway through an answer,
costs only that worker's job, the user's script is not imported again, and a daemonic child can have workers too.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from operator import call
from typing import IO, Any, Self, TypeVar, cast

from cbir.errors import Error

J = TypeVar("J")
R = TypeVar("R")
Listener = Callable[[int, int], object]
"""Is told how many jobs are done, and how many there are."""

IDLE_SECONDS = 60
_AHEAD_OF_A_CORE = 32
_AHEAD_ELSEWHERE = 1024
_ATTEMPTS = 3
"""A worker may have died of something else, so a job is blamed only if it also kills two new ones."""
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_READY = b"ready\n"
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[2:]; "
    "import cbir.workers; cbir.workers.serve(int(sys.argv[1]))"
)


def cores() -> int:
    """How many cores this process may use, in a container too."""
    from loky import cpu_count

    return cpu_count()


class _Died(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,
        )
        self._ready = False

    def ask(self, request: bytes) -> tuple[Any, BaseException | None]:
        """A job's result, or else its exception."""
        requests, answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        try:
            # Whatever Python's start-up printed comes first.
            self._ready = self._ready or any(line.endswith(_READY) for line in answers)
            pickle.dump(request, requests)
            requests.flush()
            answer = pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise _Died from None
        return pickle.loads(answer)

    def end(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass


class Workers:
    """Local processes, which start when they are first needed and end when they have been idle for a minute."""

    def __init__(self) -> None:
        self.count = cores()
        self._threads = ThreadPoolExecutor(self.count, "cbir-worker")
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._warming: tuple[set[_Worker], threading.Event] = set(), threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the processes that have no job now."""
        warming, self._warming = self._warming, (set(), threading.Event())
        self._stop(*warming)
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.end()

    def warm(self, function: Callable[[], object]) -> None:
        """Start the workers that are missing, each with a call that loads what it will need, and do not wait."""
        for _ in range(self.count - len(self._idle)):
            self._threads.submit(self._run, pickle.dumps((call, function)), *self._warming, fresh=True)

    def map(
        self,
        function: Callable[[J], R],
        jobs: Iterable[J],
        executor: Executor | None = None,
        *,
        crashed: Callable[[J], R] | None = None,
        weight: Callable[[J], int] = lambda job: 1,
    ) -> Generator[tuple[J, R], None, None]:
        """Each job with its result, in order. Closing the generator ends the work that is under way.

        `function` must pickle by name. A job that kills its workers has the result `crashed(job)`, or is an error.
        Only so much `weight`, counted in images, is under way at once, so memory does not grow with the jobs.
        """
        ahead = _AHEAD_ELSEWHERE if executor else _AHEAD_OF_A_CORE * max(8, self.count)
        queue: deque[tuple[J, Future[R]]] = deque()
        busy: set[_Worker] = set()
        stopped = threading.Event()
        under_way = 0
        try:
            for job in jobs:
                if executor:
                    queue.append((job, executor.submit(function, job)))
                else:
                    queue.append((job, self._threads.submit(self._run, pickle.dumps((function, job)), busy, stopped)))
                under_way += weight(job)
                while queue and ((under_way > ahead and len(queue) > self.count) or queue[0][1].done()):
                    under_way -= weight(queue[0][0])
                    yield _outcome(*queue.popleft(), crashed)
            while queue:
                yield _outcome(*queue.popleft(), crashed)
        except BrokenExecutor as error:
            raise Error("The executor broke down. What was done is kept: do the same again to go on.") from error
        finally:
            for _, future in queue:
                future.cancel()
            self._stop(busy, stopped)

    def _stop(self, busy: set[_Worker], stopped: threading.Event) -> None:
        with self._lock:
            stopped.set()
            for worker in busy:
                worker.process.kill()

    def _run(self, request: bytes, busy: set[_Worker], stopped: threading.Event, fresh: bool = False) -> Any:
        for attempt in range(_ATTEMPTS):
            with self._lock:
                if stopped.is_set():
                    break
                worker = self._idle.pop() if self._idle and not (attempt or fresh) else _Worker()
                busy.add(worker)
            try:
                result, error = worker.ask(request)
            except _Died:
                worker.end()
                continue
            finally:
                with self._lock:
                    busy.discard(worker)
            with self._lock:
                self._idle.append(worker)
            if error:
                raise error
            return result
        raise _Died


def _outcome(job: J, future: Future[R], crashed: Callable[[J], R] | None) -> tuple[J, R]:
    error = future.exception()
    if isinstance(error, _Died) or type(error).__name__ == "KilledWorker":  # The second is Dask's word for it.
        if not crashed:
            raise Error("A worker died several times at the same job. It may need more memory than there is.")
        return job, crashed(job)
    return job, future.result()


_shared: dict[int, Workers] = {}


def shared() -> Workers:
    """This process's own workers. A forked child gets others."""
    pid = os.getpid()
    return _shared.get(pid) or _shared.setdefault(pid, Workers())


@atexit.register
def release() -> None:
    """End this process's idle workers, if it has any."""
    if workers := _shared.get(os.getpid()):
        workers.close()


def mapped(
    function: Callable[[J], R],
    jobs: Iterable[J],
    executor: Executor | None = None,
    *,
    progress: bool | Listener = False,
    title: str = "",
    unit: str = "images",
    total: int | None = None,
    crashed: Callable[[J], R] | None = None,
) -> Generator[tuple[J, R], None, None]:
    """`Workers.map` on the shared workers, with a bar or a listener. `total` is for jobs that have no length."""
    total = total or (len(jobs) if isinstance(jobs, Sized) else 0)
    results = shared().map(function, jobs, executor, crashed=crashed)
    with contextlib.closing(results), bar(progress is True, title, unit) as show:
        tell = progress if callable(progress) else show
        for done, pair in enumerate(results, 1):
            yield pair
            if tell:
                tell(done, total)


@contextlib.contextmanager
def bar(wanted: bool, title: str, unit: str) -> Iterator[Callable[..., None] | None]:
    """A function of (done, total, **notes) that draws a progress bar, if one is wanted and someone can see it."""
    if not wanted or not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit=f" {unit}") as drawn:

        def show(done: int, total: int, **notes: object) -> None:
            drawn.total = total or None
            drawn.set_postfix(notes, refresh=False)
            drawn.update(done - drawn.n)

        yield show


def serve(parent: int) -> None:
    """A worker's life: answer requests until the parent ends, even if it is killed, or has none for a while."""
    import psutil

    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not pass for an answer.
    idle_since: float | None = None

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if (since := idle_since) and time.monotonic() - since > IDLE_SECONDS:
                    break
                time.sleep(1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        answers.write(_READY)
        while True:
            answers.flush()
            idle_since = time.monotonic()
            request = pickle.load(requests)
            idle_since = None
            pickle.dump(_answer(request), answers)
    os._exit(0)


def _answer(request: bytes) -> bytes:
    try:
        function, job = pickle.loads(request)
        return pickle.dumps((function(job), None))
    except Exception as error:
        if not isinstance(error, Error):
            error.add_note("In a worker:\n" + traceback.format_exc())
        return pickle.dumps((None, error))
