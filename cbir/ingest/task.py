"""What a worker does. It needs the files, and nothing of the database."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

import hrag
from cbir import analysis, images
from cbir.errors import ArchiveError, Error, UnreadableError
from cbir.methods import registry
from cbir.settings import Settings
from cbir.threads import one_thread

CRASHED = "it crashes the decoder, or needs more memory than there is"


@dataclass(frozen=True)
class Job:
    """Some frames of one file."""

    path: str
    frames: Sequence[int]
    scale: "images.Scale | None" = None
    slices: Collection[int] = ()
    """The frames that will be part of a volume, and so get no Region nodes."""
    formers: Mapping[int, tuple[bytes, str | None]] = field(default_factory=dict)
    """For frames that have Region nodes already: those regions, and the turn under which they were found."""


@dataclass(frozen=True)
class Result:
    analyses: list[analysis.Analysis] = field(default_factory=list)
    no_images: dict[int, str] = field(default_factory=dict)
    """The frames that are blank or label maps, each with that reason."""
    reason: str | None = None
    """Why any other frame could not be read."""


@one_thread()
def analyse_frames(job: Job, settings: Settings, versions: list[str]) -> Result:
    if versions != registry.versions(settings):
        raise ArchiveError("A worker runs another version of hrag-cbir. Install the same one on every machine.")
    if not images.exists(job.path):
        return Result(reason="the worker cannot see the file; on a cluster, mount it at this path on every machine")
    analyses, no_images, reason, frames = [], {}, None, job.frames
    while frames:
        done = 0
        try:
            for picture in images.read(job.path, settings, frames, scale=job.scale):
                if picture.skip:
                    no_images[picture.frame] = picture.skip
                else:
                    analyses.append(_analyse(picture, job, settings))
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
    return Result(analyses, no_images, reason)


def _analyse(picture: "images.Picture", job: Job, settings: Settings) -> analysis.Analysis:
    if picture.frame not in job.formers:
        return analysis.analyse(picture, settings, nodes=picture.frame not in job.slices)
    packed, turn = job.formers[picture.frame]
    kept = analysis.kept_regions(
        hrag.Regions.from_bytes(packed), images.Turn.parse(turn).inverse.then(picture.turn), picture.grey.shape
    )
    return analysis.analyse(picture, settings, regions=kept)


@one_thread()
def find_scales(files: Sequence[tuple[str, "images.Header"]]) -> "list[images.Scale | None]":
    """The grey scale of each file of one series. If it cannot be found, each is stretched alone."""
    try:
        return list(images.grey_scales(files))
    except (UnreadableError, OSError, MemoryError):
        return [None] * len(files)


def scale_of(paths: Sequence[str]) -> "images.Scale | None":
    """The grey scale that these slices share."""
    files = []
    for path in paths:
        with contextlib.suppress(UnreadableError):
            files.append((path, images.inspect(path)))
    return next(filter(None, find_scales(files)), None) if files else None


@one_thread()
def load(settings: Settings) -> None:
    """Import and load all that analysing needs, while the first files are still being chosen."""
    picture = images.from_array(np.arange(48 * 48, dtype=np.uint16).reshape(48, 48) % 251)
    analysis.analyse(picture, replace(settings, deep=None))
