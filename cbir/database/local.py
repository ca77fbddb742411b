"""Starting and sharing the server of an archive's folder."""

import contextlib
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import Timeout

from cbir.database import classes, config, jars, process, watch
from cbir.database.folder import Folder, identity, write_private
from cbir.errors import ServerError

IDLE_SECONDS = 900.0
_START_SECONDS = 3600
"""After a removal, a start includes building the unique indexes."""


@dataclass(frozen=True)
class Address:
    """What a Bolt client needs to connect."""

    uri: str
    username: str
    password: str | None = field(repr=False)
    database: str | None = None
    browser: str | None = None


@dataclass(frozen=True)
class Running:
    """One run of a folder's server. A copy of the folder has the same password, so an address alone proves nothing."""

    address: Address
    process: psutil.Process
    ports: list[int]
    folder: Folder
    identity: str | None

    def at_home(self) -> bool:
        """Whether the folder is still the one that it was started in."""
        return identity(self.folder.home) == self.identity

    def listens(self) -> bool:
        """Whether it still holds its ports. If so, whatever has connected to them since it was found has reached it."""
        return _serves(self.process, self.ports)


class LocalServer:
    """One process's share in a folder's server. `pages` gives files to serve beside the Neo4j Browser."""

    def __init__(self, folder: Folder, idle: float, pages: Callable[[], Mapping[str, str]]) -> None:
        self.folder, self._idle, self._pages = folder, idle, pages
        self._leases: dict[int, Path] = {}
        """By process id, since a forked child takes its own and leaves its parent's alone."""

    def start(self) -> Running:
        """The folder's server, which is started unless it runs."""
        try:
            self.folder.require()
            with self.folder.lock():
                if not ((lease := self._leases.get(os.getpid())) and lease.exists()):
                    self._leases[os.getpid()] = process.take_lease(self.folder)
                (self.folder.run / "idle").write_text(str(self._idle))
                server, (bolt, http) = self._ensure()
                password = self.folder.password.read_text().strip()
                browser = f"http://127.0.0.1:{http}/browser/"
                address = Address(f"bolt://127.0.0.1:{bolt}", "neo4j", password, "neo4j", browser)
                return Running(address, server, [bolt, http], self.folder, identity(self.folder.home))
        except OSError as error:
            raise ServerError(f"Cannot start Neo4j: {error.strerror}: {error.filename or self.folder.root}") from error

    def release(self) -> None:
        """Give up the share. The idle time counts from now."""
        lease = self._leases.pop(os.getpid(), None)
        if lease and lease.exists():
            lease.unlink(missing_ok=True)
            (self.folder.run / "idle").touch()
            if self._idle == 0:
                with self.folder.lock():
                    if not process.leased(self.folder):
                        halt(self.folder)

    def _ensure(self) -> tuple[psutil.Process, list[int]]:
        # A second or third try is for a port that is taken as Neo4j starts, or a server that was on its way out.
        for _ in range(3):
            server = process.find(self.folder)
            if server and not any(self._ports()):  # The record of its ports was deleted.
                process.end(server)
            launched = not process.alive(server)
            if launched:
                server = self._launch()
            self._post_watcher(launched)
            ports, deadline = self._ports(), time.monotonic() + _START_SECONDS
            while process.alive(server) and time.monotonic() < deadline:
                if server and _serves(server, ports):
                    return server, ports
                time.sleep(0.1)
            halt(self.folder)
            if launched and all(map(_free, ports)):
                break
        log = self.folder.home / "console.log"
        causes = [line for line in log.read_text(errors="replace").splitlines() if line.startswith("Caused by")]
        raise ServerError(f"Neo4j did not start. {causes[-1][:300] + '. ' if causes else ''}See {log}")

    def _ports(self) -> list[int]:
        file = self.folder.run / "ports.json"
        return json.loads(file.read_text()) if file.exists() else [0, 0]

    def _choose_ports(self) -> list[int]:
        """The last ones, if they are free. A copy takes others, or the original's Bolt clients would reach it."""
        owner, here, last = self.folder.run / "ports.owner", os.fsencode(self.folder.root), self._ports()
        copied = owner.exists() and owner.read_bytes() != here
        # Below the range from which systems give ports to outgoing connections.
        drawn = random.SystemRandom().sample(range(20000, 32000), 500)
        spare = (port for port in drawn if port not in last and _free(port))
        ports = [port if port and not copied and _free(port) else next(spare) for port in last]
        write_private(self.folder.run / "ports.json", json.dumps(ports))
        owner.write_bytes(here)
        return ports

    def _launch(self) -> psutil.Process | None:
        home = self.folder.home
        libraries = jars.install(jars.default_folder(), jars.wanted()) / "*"
        for name in ("conf", "import"):
            (home / name).mkdir(parents=True, exist_ok=True)
        write_private(home / "conf" / "neo4j.conf", config.configuration(*self._choose_ports()))
        if not (home / "data" / "databases").exists():
            self._set_password(libraries)
        browser = jars.browser_with(libraries.parent, self._pages())
        arguments = [process.home_argument(self.folder), f"--config-dir={home / 'conf'}", "--console-mode"]
        command = [
            *config.java(browser, libraries),
            *classes.options([browser, libraries], self.folder.run / classes.LISTING),
            process.identity_argument(self.folder),
            config.ENTRY_POINT,
            *arguments,
        ]
        return process.detach(command, home / "console.log", config.environment(home))

    def _set_password(self, libraries: Path) -> None:
        write_private(self.folder.password, secrets.token_hex(24))
        tool = [*config.java(libraries), "-XX:TieredStopAtLevel=1", "org.neo4j.cli.AdminTool"]
        command = [*tool, "dbms", "set-initial-password", f"@{self.folder.password}"]
        done = subprocess.run(command, env=config.environment(self.folder.home), capture_output=True, text=True)
        if done.returncode:
            raise ServerError(f"Could not set Neo4j's password: {' '.join((done.stderr or done.stdout).split())[:300]}")

    def _post_watcher(self, launched: bool) -> None:
        with contextlib.suppress(Timeout):
            if not launched:  # A new server's watcher waits for the post, which a moved folder's last one may hold.
                with watch.post(self.folder):
                    pass
            # The watcher must find this package however this process did.
            search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
            command = [sys.executable, "-m", watch.__name__, str(self.folder.root)]
            process.detach(command, self.folder.run / "watch.log", os.environ | {"PYTHONPATH": search_path})


def halt(folder: Folder) -> bool:
    """Stop the folder's server, whose lock the caller holds. Says whether one ran."""
    server = process.find(folder)
    if server:
        process.end(server)
    return server is not None


def stop(folder: Folder) -> bool:
    """Stop the folder's server. Says whether one ran."""
    folder.require()
    with folder.lock():
        return halt(folder)


def _serves(server: psutil.Process, ports: list[int]) -> bool:
    """Whether the server itself, and no other program, listens on the ports."""
    with contextlib.suppress(psutil.Error):
        return set(ports) <= {link.laddr.port for link in server.net_connections("tcp") if link.status == "LISTEN"}
    return False


def _free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
