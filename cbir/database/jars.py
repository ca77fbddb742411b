"""Neo4j's jars: fetched once for a user, and checked against committed hashes before every start."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import platformdirs
from filelock import FileLock

from cbir.errors import ServerError

_LIST = Path(__file__).with_name("jars.txt")


def wanted() -> dict[str, str]:
    """Each jar's path in a Maven repository, and its SHA-256."""
    return dict(line.split() for line in _LIST.read_text().splitlines())


def default_folder() -> Path:
    cache = Path(os.environ.get("CBIR_CACHE") or platformdirs.user_cache_dir("hrag-cbir", appauthor=False))
    return cache.absolute() / f"neo4j-{hashlib.sha256(repr(wanted()).encode()).hexdigest()[:8]}"


def install(folder: Path, jars: dict[str, str]) -> Path:
    """Make `folder` hold these jars, replacing any that is missing or damaged."""
    damaged = [jar for jar, digest in jars.items() if not _intact(folder / PurePosixPath(jar).name, digest)]
    if damaged:
        import pooch
        from tqdm import tqdm

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "install.lock"):
            threads, log = ThreadPoolExecutor(6), pooch.get_logger()
            level = log.level
            log.setLevel("WARNING")  # It would print a line for each jar.
            try:
                fetched = threads.map(lambda jar: _fetch(jar, jars[jar], folder), damaged)
                list(tqdm(fetched, "Fetching Neo4j (once)", len(damaged), unit=" jars", leave=False, disable=None))
            finally:
                threads.shutdown(cancel_futures=True)
                log.setLevel(level)
    return folder


def browser_with(folder: Path, pages: Mapping[str, str]) -> Path:
    """A copy of the Browser's jar with these files added. Neo4j serves only the first such jar on its classpath."""
    jar = folder / "pages" / f"{hashlib.sha256(repr(pages).encode()).hexdigest()[:16]}.jar"
    jar.parent.mkdir(exist_ok=True)
    with FileLock(jar.with_suffix(".lock")):
        if not zipfile.is_zipfile(jar):
            draft = shutil.copyfile(next(folder.glob("neo4j-browser-*.jar")), jar.with_suffix(".draft"))
            with zipfile.ZipFile(draft, "a") as bundle:
                for name, text in pages.items():
                    bundle.writestr(f"browser/{name}", text)
            draft.replace(jar)
    return jar


def _intact(file: Path, digest: str) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest


def _fetch(jar: str, digest: str, folder: Path) -> None:
    import pooch
    from jgo.constants import MAVEN_CENTRAL_URL

    name = PurePosixPath(jar).name
    source = os.environ.get("CBIR_JARS") or MAVEN_CENTRAL_URL

    def copy(_url: str, target: str, _pooch: object) -> None:
        shutil.copyfile(next(filter(Path.exists, [Path(source, jar)]), Path(source, name)), target)

    remedy = "Try again, or set CBIR_JARS to a Maven mirror or a folder of the jars."
    try:
        fetcher = pooch.create(folder, "", registry={name: digest}, urls={name: f"{source.rstrip('/')}/{jar}"})
        fetcher.retry_if_failed = 2
        fetcher.fetch(name, downloader=pooch.HTTPDownloader(timeout=60) if "://" in source else copy)
    except OSError as error:
        cause = error.strerror if error.errno else type(error).__name__
        raise ServerError(f"Could not fetch {name} ({cause}). {remedy}") from error
    except ValueError as error:
        raise ServerError(f"The fetched {name} does not match its hash. {remedy}") from error
