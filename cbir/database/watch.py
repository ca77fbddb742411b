"""Stops an archive's server once it has been idle for long enough. Runs as a process of its own."""

import contextlib
import os
import sys
import time
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from cbir.database import classes, process
from cbir.database.folder import Folder, identity

_LONGEST_NAP = 5.0


def post(folder: Folder) -> BaseFileLock:
    """The lock that the folder's one watcher holds."""
    return FileLock(folder.run / "watch.lock", timeout=0)


def has_clients(server: psutil.Process) -> bool:
    return any(link.status == psutil.CONN_ESTABLISHED for link in server.net_connections("tcp"))


def watch(folder: Folder) -> list[Path]:
    """Watch until no server is left, and give its classpath.

    The post is given up under the server's lock, so a new server finds it free.
    """
    classpath: list[Path] = []
    with post(folder).acquire(timeout=2 * _LONGEST_NAP) as held:
        server, used, ours = None, time.time(), identity(folder.run)
        while folder.exists() and identity(folder.run) == ours:
            with folder.lock(), contextlib.suppress(psutil.NoSuchProcess):
                if not process.alive(server):
                    server = process.find(folder)
                    classpath = classes.classpath_of(server) if server else classpath
                idle_file = folder.run / "idle"
                idle = float(idle_file.read_text())
                if server and (process.leased(folder) or has_clients(server)):
                    used = time.time()
                elif server and time.time() - max(used, idle_file.stat().st_mtime) >= idle:
                    process.end(server)
                if not process.alive(server):
                    held.release()
                    return classpath
            time.sleep(min(_LONGEST_NAP, max(0.25, idle / 4)))
        if server:  # Its folder was deleted, moved or replaced.
            process.kill(server)
    return []


if __name__ == "__main__":
    with contextlib.suppress(Timeout, FileNotFoundError):
        watched = Folder(Path(sys.argv[1]))
        if used := watch(watched):
            os.chdir(used[-1].parent)  # Windows cannot move a folder that a process works in.
            classes.make(used, watched.run / classes.LISTING)
