"""A process that has imported what `cbir search` needs, and forks to run each one. Only on Linux.

Importing takes several times as long as searching. The standby holds code and nothing of any archive: each search is a
new process, with its caller's folder, environment and streams.
"""

import contextlib
import gc
import hashlib
import json
import os
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable
from pathlib import Path

IDLE_SECONDS = 900
_STREAMS = (0, 1, 2)
_LONGEST_REQUEST = 1 << 17


def _address() -> str:
    """Another user, another installation or edited code has another standby."""
    root = Path(__file__).parents[2]
    folders = (found for package in ("cbir", "hrag") for found in os.walk(root / package))
    edited = [os.stat(f"{at}/{name}").st_mtime_ns for at, _, names in folders for name in names if name.endswith(".py")]  # noqa: PTH116
    installed = [folder.stat().st_mtime_ns for folder in Path(sys.prefix).glob("lib/python*/site-packages")]
    view = os.getuid(), sorted(os.getgroups()), Path("/proc/self/ns/mnt").readlink()
    return "\0cbir-" + hashlib.sha256(repr((view, sys.executable, root, edited, installed)).encode()).hexdigest()


def _require_own(link: socket.socket) -> None:
    _, user, _ = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")))
    if user != os.getuid():
        raise PermissionError


def _connected() -> socket.socket:
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(_address())
    _require_own(link)
    return link


def is_wanted() -> bool:
    return sys.platform == "linux" and os.environ.get("CBIR_STANDBY") != "0"


def run(arguments: list[str]) -> int | None:
    """The exit code of a command that the standby ran, or None if there is none to run it."""
    if any("/dev/" in each or "/proc/" in each for each in arguments):  # Such a file may be this process's own.
        return None
    os.umask(umask := os.umask(0))
    try:
        link = _connected()
        request = json.dumps([["cbir", *arguments], str(Path.cwd()), dict(os.environ), umask]).encode()
        if len(request) > _LONGEST_REQUEST:
            return None
        socket.send_fds(link, [request], _STREAMS)
    except OSError:
        return None
    with link, contextlib.suppress(KeyboardInterrupt, OSError):
        return (link.recv(1) or b"\1")[0]
    return 1


def is_ready() -> bool:
    try:
        _connected().close()
    except OSError:
        return False
    return True


def start() -> None:
    """Have a standby for the next search, unless there is one."""
    import subprocess

    if not is_ready():
        program = "import sys; sys.path[:] = sys.argv[1:]; "
        program += "from cbir.cli import commands, standby; standby.serve(commands.run)"
        command = [sys.executable, "-c", program, *(str(Path(entry).absolute()) for entry in sys.path)]
        silent = subprocess.DEVNULL
        subprocess.Popen(command, cwd="/", stdin=silent, stdout=silent, stderr=silent, start_new_session=True)


def stop() -> None:
    with contextlib.suppress(OSError), _connected() as link:
        link.send(b"stop")


def serve(command: Callable[[], None]) -> None:
    """Ends with an error, which nobody sees, if there is a standby already or no search comes for a while."""
    from cbir import compiling

    # Bound first, so that there is one. Until it listens, searches run by themselves.
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(_address())
        for module in ("faiss", "cbir.archive", "cbir.search.engine", "cbir.images.dicom", "cbir.images.pillow"):
            __import__(module)
        for group in list(compiling.GROUPS)[: compiling.FOR_SEARCHING]:
            compiling.compile_group(group)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        server.settimeout(IDLE_SECONDS)
        gc.freeze()
        server.listen()
        while True:
            link, _ = server.accept()
            with link, contextlib.suppress(PermissionError):
                _require_own(link)
                request, streams, _, _ = socket.recv_fds(link, _LONGEST_REQUEST, len(_STREAMS))
                if request == b"stop":
                    return
                if request and not os.fork():
                    server.close()
                    _become(link, request, streams, command)
                for stream in streams:
                    os.close(stream)


def _become(link: socket.socket, request: bytes, streams: list[int], command: Callable[[], None]) -> None:
    """Run the command as its caller would have, and end when the caller does."""
    code = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        threading.Thread(target=lambda: link.recv(1) or os._exit(1), daemon=True).start()
        for theirs, ours in zip(streams, _STREAMS, strict=True):
            os.dup2(theirs, ours)
            os.close(theirs)
        sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1, errors="backslashreplace")
        sys.argv[:], folder, environment, umask = json.loads(request)
        os.chdir(folder)
        os.umask(umask)
        os.environ.clear()
        os.environ.update(environment)
        command()
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else bool(ending.code)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        with contextlib.suppress(OSError):
            link.send(bytes([code]))
        os._exit(code)
