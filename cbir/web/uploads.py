"""Dropped files. They stay in memory, within a budget, and never enter the archive."""

import asyncio
import io
import secrets
import threading
from collections import OrderedDict
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from cbir import images
from cbir.analysis import Analysis, analyse
from cbir.settings import Settings

MAX_BYTES = 128_000_000
KEPT_BYTES = 256_000_000
KEPT_FILES = 64
PREFIX = "upload-"
BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""Tells OpenAPI that a route's body is the file itself. A multipart form would be spooled to disk."""


@dataclass
class Upload:
    content: bytes
    frames: int
    latest: Analysis | None = None
    """That of the frame last looked at."""


class Uploads:
    """An upload's id is `upload-KEY.FRAME`. The file that was used longest ago is forgotten first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: OrderedDict[str, Upload] = OrderedDict()
        self._lock = threading.Lock()
        self.turns = asyncio.Semaphore(2)
        """Held while a file is received and read, so that many at once cannot fill the memory."""

    def keep(self, content: bytes) -> str:
        upload = Upload(content, images.inspect(io.BytesIO(content)).frames)
        self._analyse(upload, 0)
        key = PREFIX + secrets.token_hex(8)
        with self._lock:
            self._kept[key] = upload
            while len(self._kept) > KEPT_FILES or sum(len(each.content) for each in self._kept.values()) > KEPT_BYTES:
                self._kept.popitem(last=False)
        return f"{key}.0"

    def find(self, upload_id: str) -> tuple[Upload, int]:
        """The file, and the frame that the id names."""
        key, _, frame = upload_id.partition(".")
        with self._lock:
            if key not in self._kept:
                raise HTTPException(404, "The explorer no longer holds this file. Drop it on the page again.")
            self._kept.move_to_end(key)
            return self._kept[key], int(frame)

    def analysis(self, upload_id: str) -> Analysis:
        return self._analyse(*self.find(upload_id))

    def _analyse(self, upload: Upload, frame: int) -> Analysis:
        result = upload.latest
        if result is None or result.properties["frame"] != frame:
            (picture,) = images.read(io.BytesIO(upload.content), self._settings, [frame])
            result = upload.latest = analyse(picture, self._settings)
        return result


async def received(request: Request) -> bytes:
    """A request's body, which the guard cuts off at the limit."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.")
    try:
        return await request.body()
    except ClientDisconnect:
        raise HTTPException(400, "The file did not arrive whole.") from None
