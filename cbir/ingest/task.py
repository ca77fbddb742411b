"""What a worker does. It needs the files, and nothing of the database."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cbir import analysis, images
from cbir.errors import ArchiveError, Error, UnreadableError
from cbir.settings import Settings
from cbir.threads import one_thread


@dataclass(frozen=True)
class Result:
    """The frames that could be read, and why any other could not."""

    analyses: list[analysis.Analysis] = field(default_factory=list)
    reason: str | None = None


@one_thread()
def analyse_frames(path: str, frames: Sequence[int], settings: Settings, models: list[str]) -> Result:
    if models != analysis.models():
        raise ArchiveError("A worker runs another version of hrag-cbir. Install the same one on every machine.")
    if not Path(path).exists():
        return Result(reason="the worker cannot see the file; on a cluster, mount it at this path on every machine")
    analyses, reason = [], None
    while frames:
        done = 0
        try:
            for picture in images.read(path, settings, frames):
                analyses.append(analysis.analyse(picture, settings))
                done += 1
            break
        except UnreadableError as error:
            reason = reason or str(error)
        except MemoryError:
            reason = "there is not enough memory to decode it"
        except (ArithmeticError, LookupError, ValueError) as error:  # One odd picture must not end hours of work.
            if isinstance(error, Error):
                raise
            reason = f"its picture could not be analysed ({type(error).__name__})"
        frames = frames[done + 1 :]  # One damaged frame does not cost those after it.
    return Result(analyses, reason)


def prepare_worker(adder: int) -> None:
    """Leave Ctrl-C to the adder, and end when it does, even if it is killed."""
    import psutil

    def follow() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(adder)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
