"""A compressed stream, read as if it were the file inside it."""

import bz2
import io
from functools import partial
from typing import Any, BinaryIO, cast

from isal import igzip_lib

_BLOCK = 1 << 18
_DECOMPRESSORS: dict[str, Any] = {
    "gzip": partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP),
    "zlib": partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_ZLIB),
    "bzip2": bz2.BZ2Decompressor,
}


def inflated(file: BinaryIO, encoding: str) -> BinaryIO:
    """What follows in a file, inflated. A step back starts again, and there is no seeking from the end."""
    return cast(BinaryIO, _Inflated(file, encoding))


class _Inflated(io.RawIOBase):
    """Unlike `gzip.GzipFile`, it can start in the middle of a file."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        self._file, self._start, self._new = file, file.tell(), _DECOMPRESSORS[encoding]
        self._decompressor, self._position = self._new(), 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if target < self._position:
            self._file.seek(self._start)
            self._decompressor, self._position = self._new(), 0
        while self._position < target and self._next(min(4 * _BLOCK, target - self._position)):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        room, filled = memoryview(buffer).cast("B"), 0
        while filled < len(room) and (block := self._next(len(room) - filled)):
            room[filled : filled + len(block)] = block
            filled += len(block)
        return filled

    def _next(self, most: int) -> bytes:
        block = b""
        while not block:
            packed, exhausted = b"", False
            if self._decompressor.eof:  # Parallel compressors write many streams, one after another.
                packed = self._decompressor.unused_data + self._file.read(_BLOCK)
                if not packed.strip(b"\0"):
                    return b""
                self._decompressor = self._new()
            elif self._decompressor.needs_input:  # It may say so while it still holds some output.
                exhausted = not (packed := self._file.read(_BLOCK))
            block = self._decompressor.decompress(packed, most)
            if exhausted and not block and not self._decompressor.eof:
                raise EOFError
        self._position += len(block)
        return block
