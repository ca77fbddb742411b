"""Jobs for workers, which find a function by its module's name."""

import gc
import io
import os
import signal
import time
from pathlib import Path

import cbir
from cbir import workers


def misbehave(job):
    """Gives its job back, unless that names a fault."""
    if job == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    elif job == "refuse":
        raise cbir.InputError("no such thing")
    elif job == "hang":
        time.sleep(600)
    elif job == "print":
        print("noise", flush=True)
    elif isinstance(job, Path) and not job.exists():  # Dies once, halfway through its answer.
        job.touch()
        for pipe in gc.get_objects():
            if isinstance(pipe, io.BufferedWriter) and not pipe.closed and pipe.fileno() > 2:
                os.write(pipe.fileno(), b"\x80\x04B" + (10**6).to_bytes(4, "little") + b"half")
        os.kill(os.getpid(), signal.SIGKILL)
    return job


def misbehave_in_workers(jobs):
    return [result for _, result in workers.mapped(misbehave, jobs)]


archive = None
"""One that a forked child inherits."""


def add(file):
    return archive.add(file).added
