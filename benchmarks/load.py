"""Eight web clients search, browse and query while the explorer adds a folder.

python -m benchmarks.load ARCHIVE FOLDER_TO_ADD [SECONDS]
"""

import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks import interfaces

CLIENTS = 8


def visit(client: httpx.Client, seed: int, deadline: float) -> tuple[list[float], list[str]]:
    """The time of each search, and the errors."""
    chance, asked, times, errors = random.Random(seed), interfaces.queries(), [], []
    with client:
        while (start := time.monotonic()) < deadline:
            query, how = chance.choice(asked), chance.choice(list(interfaces.WAYS.values()))
            try:
                found = interfaces.web_search(client, query, how(query)).json()[0]["id"]
                times.append(time.monotonic() - start)
                for path in (f"/images/{found}/preview", f"/images/{found}/regions", "/images", "/adding"):
                    client.get(path).raise_for_status()
                client.post("/cypher", json={"query": "MATCH (r:Region) RETURN r LIMIT 20"}).raise_for_status()
            except httpx.HTTPError as error:
                errors.append(repr(error))
    return times, errors


def main(location: str, folder: str, seconds: float = 300) -> None:
    with (
        interfaces.explorer(location) as (connect, server),
        connect() as client,
        ThreadPoolExecutor(CLIENTS) as threads,
    ):
        client.post("/adding", json={"folder": folder}).raise_for_status()
        deadline = time.monotonic() + seconds
        visits = [threads.submit(visit, connect(), seed, deadline) for seed in range(CLIENTS)]
        for _ in range(10):
            time.sleep(seconds / 10)
            adding = client.get("/adding").json()
            print(f"{server.memory_info().rss / 1e6:5.0f} MB   {adding['state']}, {adding['added']} added", flush=True)
        client.delete("/adding")
        times, errors = ([item for visit in visits for item in visit.result()[n]] for n in range(2))
    print(
        f"{len(times)} searches, median {statistics.median(times):.2f} s; {len(errors)} errors", *errors[:5], sep="\n"
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(float, sys.argv[3:]))
