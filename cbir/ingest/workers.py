"""Running tasks on all cores or on a user's executor, in order, surviving the death of a worker."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from typing import TypeVar

import loky

from cbir.errors import Error
from cbir.ingest.task import Result, prepare_worker

_FRAMES_AHEAD = 256
_FRAMES_AHEAD_ELSEWHERE = 1024
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
_CRASHED = Result(reason="it crashes the decoder, or needs more memory than there is")


@dataclass(frozen=True)
class Job:
    path: str
    frames: Sequence[int]


J = TypeVar("J", bound=Job)
Task = Callable[[str, Sequence[int]], Result]


class Workers:
    """Local processes that are kept for a minute between calls. They do not import the user's script again."""

    def __init__(self) -> None:
        self._pool: loky.ProcessPoolExecutor | None = None

    def close(self) -> None:
        self._unblock()
        pool, self._pool = self._pool, None
        if pool:
            feeder = getattr(pool._call_queue, "_thread", None)
            pool.shutdown(kill_workers=True)
            if feeder:  # It frees the pool's semaphores as it ends, and loky warns of any that outlast the process.
                feeder.join(1)

    def map(self, task: Task, jobs: Iterable[J], executor: Executor | None) -> Generator[tuple[J, Result], None, None]:
        """Only so many frames are under way at once, so memory does not grow with the number of files."""
        ahead = _FRAMES_AHEAD_ELSEWHERE if executor else max(_FRAMES_AHEAD, 32 * loky.cpu_count())
        queue: deque[tuple[J, Future[Result]]] = deque()
        under_way = 0
        try:
            for job in jobs:
                queue.append((job, self._submit(task, job, executor)))
                under_way += len(job.frames)
                while under_way > ahead or (queue and queue[0][1].done()):
                    under_way -= len(queue[0][0].frames)
                    yield self._next(task, queue, executor)
            while queue:
                yield self._next(task, queue, executor)
        finally:
            if queue and not executor:
                self.close()
            for _, future in queue if executor else ():
                future.cancel()

    def _submit(self, task: Task, job: Job, executor: Executor | None) -> Future[Result]:
        if not executor:
            options = {"timeout": 60, "initializer": prepare_worker, "initargs": (os.getpid(),), "env": _ONE_THREAD}
            executor = self._pool = self._pool or loky.ProcessPoolExecutor(**options)
        try:
            return executor.submit(task, job.path, job.frames)
        except BrokenExecutor as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            return failed

    def _next(self, task: Task, queue: deque[tuple[J, Future[Result]]], executor: Executor | None) -> tuple[J, Result]:
        job, future = queue[0]
        error = self._failure(future)
        if type(error).__name__ == "KilledWorker":  # Dask has tried it on several workers already.
            result = _CRASHED
        elif not isinstance(error, BrokenExecutor):
            result = future.result()
        elif executor:
            raise Error("The executor broke down. What was added is kept: add the same files again to go on.")
        else:
            result = self._alone(task, job)
            for n in range(1, len(queue)):
                other, future = queue[n]
                if self._failure(future):
                    queue[n] = other, self._submit(task, other, None)
        queue.popleft()
        return job, result

    def _failure(self, future: Future[Result]) -> BaseException | None:
        """Wait for a job, and give its exception if it has one."""
        while not future.done():
            if not wait([future], timeout=1).done:
                self._unblock()
        return BrokenExecutor() if future.cancelled() else future.exception()

    def _unblock(self) -> None:
        """If a worker dies halfway through sending a result, loky waits for the rest until the pipe has no writer."""
        processes = list(self._pool._processes.values()) if self._pool and self._pool._processes else []
        if self._pool and any(process.exitcode for process in processes):
            for process in processes:
                process.terminate()
            if results := self._pool._result_queue:
                results._writer.close()

    def _alone(self, task: Task, job: Job) -> Result:
        """A death takes all that was under way with it. A job is blamed only if it kills two workers by itself."""
        for _ in range(2):
            self.close()
            future = self._submit(task, job, None)
            if not isinstance(self._failure(future), BrokenExecutor):
                return future.result()
        self.close()
        return _CRASHED
