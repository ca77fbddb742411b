"""Dropped files. They stay in memory, within a budget, and never enter the archive."""

import asyncio
import io
import itertools
import secrets
import threading
from collections import OrderedDict
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from cbir import images
from cbir.errors import InputError
from cbir.search import sources
from cbir.search.volumes import FileVolume
from cbir.settings import Settings

MAX_BYTES = 320_000_000
KEPT_BYTES = 512_000_000
KEPT_FILES = 64
PREFIX = "upload-"
VOLUME = "volume"
BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""Tells OpenAPI that a route's body is the file itself. A multipart form would be spooled to disk."""


@dataclass
class Upload:
    """One file, or the files of one series."""

    key: str
    name: str | None
    size: int
    content: bytes | None
    """None for a series, whose frames are the slices of its volume."""
    frames: int
    volume: FileVolume | None

    def frame(self, number: int) -> tuple[io.BytesIO, int]:
        """The file that holds one of its frames, and the frame's number there."""
        if self.content or not self.volume:
            return io.BytesIO(self.content or b""), number
        if number >= self.frames:
            raise InputError(f"There is no frame {number}: the series has frames 0 to {self.frames - 1}.")
        place = self.volume.slices[number]
        return io.BytesIO(place.source.getvalue()), place.frame


class Uploads:
    """An upload's id is `upload-KEY.FRAME` or `upload-KEY.volume`. The one used longest ago is forgotten first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: OrderedDict[str, Upload] = OrderedDict()
        self._lock = threading.Lock()
        self.turns = asyncio.Semaphore(2)
        """Held while a file is received and read, so that many at once cannot fill the memory."""
        self.reading = threading.RLock()
        """Held while a volume is in use, since each of its files has one position."""

    def keep(self, content: bytes, name: str | None, sizes: list[int] | None) -> str:
        """With `sizes`, the content is several files, one after another."""
        ends = list(itertools.accumulate(sizes or [len(content)]))
        if ends[-1] != len(content):
            raise InputError("The sizes do not add up to the length of what was sent.")
        files = [io.BytesIO(content[start:end]) for start, end in itertools.pairwise([0, *ends])]
        key, volume = PREFIX + secrets.token_hex(8), sources.in_files(files, self._settings)
        if len(files) == 1:
            upload = Upload(key, name, len(content), content, images.inspect(io.BytesIO(content)).frames, volume)
            images.read_frame(io.BytesIO(content), self._settings, 0)
        elif volume:
            upload = Upload(key, name, len(content), None, len(volume.slices), volume)
        else:
            raise InputError("These files are not the slices of one volume. Drop one file, or one series.")
        with self._lock:
            self._kept[key] = upload
            while len(self._kept) > KEPT_FILES or sum(each.size for each in self._kept.values()) > KEPT_BYTES:
                self._kept.popitem(last=False)
        return f"{key}.{0 if upload.content else VOLUME}"

    def find(self, upload_id: str) -> tuple[Upload, int | None]:
        """The upload, and the frame that the id names, or None for its volume."""
        key, _, frame = upload_id.partition(".")
        with self._lock:
            if key not in self._kept:
                raise HTTPException(404, "The explorer no longer holds this file. Drop it on the page again.")
            self._kept.move_to_end(key)
            upload = self._kept[key]
        if frame == VOLUME and not upload.volume:
            raise HTTPException(404, "This file holds no volume.")
        return upload, None if frame == VOLUME else int(frame)


async def received(request: Request) -> bytes:
    """A request's body, which the guard cuts off at the limit."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.")
    try:
        return await request.body()
    except ClientDisconnect:
        raise HTTPException(400, "The file did not arrive whole.") from None
