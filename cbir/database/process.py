"""Finding, detaching and ending the processes of an archive's server."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from cbir.database.folder import Folder, identity

_HOME, _IDENTITY = "--home-dir=", "-Dcbir.home="
_children: list[subprocess.Popen[bytes]] = []


def detach(command: list[str], log: Path, environment: dict[str, str] | None = None) -> psutil.Process | None:
    """Start a process that outlives this one, and that Ctrl-C does not reach.

    Keep what this returns: for a moment a new process has no command line, so `find` would miss it.
    """
    options: dict[str, Any] = {"start_new_session": True, "umask": 0o077}
    if sys.platform == "win32":
        options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    _children[:] = [child for child in _children if child.poll() is None]
    with log.open("wb") as output:
        options |= {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        child = subprocess.Popen(command, cwd=log.parent, env=environment, **options)
    _children.append(child)
    return _process(child.pid)


def home_argument(folder: Folder) -> str:
    return f"{_HOME}{folder.home}"


def identity_argument(folder: Folder) -> str:
    return f"{_IDENTITY}{identity(folder.home)}"


def find(folder: Folder) -> psutil.Process | None:
    """The folder's server. It is known by its command line, because a copied folder would copy a file of its id.

    A server whose folder was moved, replaced or deleted is killed on sight. It holds one folder's files open and names
    another's, so even a clean stop could write to the wrong archive. Every commit is in its log.
    """
    ours, found = identity(folder.home), None
    for process in filter(None, map(_process, psutil.pids())):
        with contextlib.suppress(psutil.Error):
            words = process.cmdline() if process.name().startswith("java") else []
            home, began = (_value(words, option) for option in (_HOME, _IDENTITY))
            if home and (home == str(folder.home) or (began and began == ours)):
                if began and began == identity(Path(home)):
                    found = process
                else:
                    kill(process)
    return found


def _value(words: list[str], option: str) -> str | None:
    return next((word.removeprefix(option) for word in words if word.startswith(option)), None)


def _process(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except psutil.Error:
        return None


def alive(process: psutil.Process | None) -> bool:
    try:
        # A killed process shows as a zombie while its other threads still hold the store's lock.
        return bool(
            process and process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
        )
    except psutil.Error:
        return False


def end(process: psutil.Process) -> None:
    """Ask the server to stop, and wait. Every commit is in its log, so one that hangs can be killed."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process.terminate()
        deadline = time.monotonic() + 120
        while alive(process):
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.05)


def kill(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
    end(process)


def take_lease(folder: Folder) -> Path:
    """Record that this process has the archive open, until the file is deleted or the process ends."""
    lease = folder.run / f"{os.getpid()}-{time.time_ns()}.lease"
    lease.write_text(str(identity(folder.run)))
    return lease


def leased(folder: Folder) -> bool:
    """Whether any process has the archive open. Forgets the leases of those that have ended, and copied ones."""
    for lease in folder.run.glob("*.lease"):
        pid, taken = map(int, lease.stem.split("-"))
        holder = _process(pid)
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            running = holder and alive(holder) and holder.create_time() <= taken / 1e9 + 2
            if running and lease.read_text() == identity(folder.run):
                return True
        lease.unlink(missing_ok=True)
    return False
