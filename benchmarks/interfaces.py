"""Time each search through the API, the command, the web API and Cypher.

python -m benchmarks.interfaces ARCHIVE

The queries are files whose sources `benchmarks.variations` holds back. Each figure is a median, in milliseconds.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import httpx
import psutil

import cbir
from benchmarks import protocol
from benchmarks.variations import Source, sources
from cbir import cli

COMMAND = [sys.executable, "-m", "cbir"]
WAYS = {
    "whole image": lambda query: {},
    "whole image, filtered": lambda query: {"where": {"width": {"min": 300}}},
    "pattern": lambda query: {"method": "pattern"},
    "subtree": lambda query: {"method": "subtree"},
    "box": lambda query: {"box": query.structures[0][1]},
}


def queries(count: int = 30) -> list[Source]:
    """Radiographs, cardiac MR and chests, each with an outlined structure that is large enough to be searched."""
    large = (q for q in sources(held_back=True) if q.structures and min(_sides(q.structures[0][1])) >= 20)
    return protocol.spread(list(large), count)


def _sides(box: tuple[float, ...]) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def median_ms(run: Callable[[object], object], items: Iterable) -> float:
    times = []
    for item in items:
        start = time.perf_counter()
        run(item)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 1)


@contextlib.contextmanager
def explorer(location: str) -> Iterator[tuple[Callable[[], httpx.Client], psutil.Process]]:
    """A way to make clients of a running explorer, and its process."""
    with subprocess.Popen(
        [*COMMAND, "serve", "-a", location, "--json", "--port", "0"], stdout=subprocess.PIPE
    ) as server:
        try:
            link = json.loads(server.stdout.readline())
            address, headers = f"http://127.0.0.1:{link['port']}/api", {"authorization": f"Bearer {link['token']}"}
            yield lambda: httpx.Client(base_url=address, headers=headers, timeout=60), psutil.Process(server.pid)
        finally:
            server.terminate()


def web_search(client: httpx.Client, query: Source, how: dict) -> httpx.Response:
    """The file is sent with every search."""
    if set(how) <= {"method"}:
        return client.post("/search/file", content=query.path.read_bytes(), params=how).raise_for_status()
    upload = client.post("/uploads", content=query.path.read_bytes()).raise_for_status().json()
    search = {"like": [{"id": upload["id"], "box": how.get("box")}], "where": how.get("where", {})}
    return client.post("/search", json=search).raise_for_status()


def flags(how: dict) -> list[str]:
    texts = {
        "method": how.get("method"),
        "where": "where" in how and "width=300..",
        "box": ",".join(map(str, how.get("box", ()))),
    }
    return [f"--{name}={text}" for name, text in texts.items() if text]


def measure(location: str) -> dict[str, float]:
    asked, figures = queries(), {}
    with cbir.open(location) as archive:
        for name, how in WAYS.items():
            for _ in range(2):  # The second pass is the warm one.
                figures[f"API: {name}"] = median_ms(lambda q, how=how: archive.search(q.path, **how(q)), asked)
        figures["memory of the searching process, MB"] = round(psutil.Process().memory_info().rss / 1e6)
    with explorer(location) as (connect, _), connect() as client:
        for name, how in WAYS.items():
            for _ in range(2):
                figures[f"web: {name}"] = median_ms(lambda q, how=how: web_search(client, q, how(q)), asked[::2])

    def command(*arguments: object) -> None:
        subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)

    for name, how in WAYS.items():
        search = ["search", "--archive", location]
        for title, standby in (("first command", "0"), ("command", "1")):
            os.environ["CBIR_STANDBY"] = standby
            command(*search, asked[0].path)
            while standby == "1" and sys.platform == "linux" and not cli.standby.is_ready():
                time.sleep(0.1)
            figures[f"{title}: {name}"] = median_ms(
                lambda q, how=how, s=search: command(*s, q.path, *flags(how(q))), asked[::10]
            )
    figures["command: --help"] = median_ms(command, ["--help"] * 5)
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]), indent=2))
