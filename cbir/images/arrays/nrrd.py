"""NRRD, through pynrrd."""

import io
import math
import re
from typing import Any

import nrrd
import numpy as np

from cbir.errors import UnreadableError
from cbir.images.arrays.slicing import Array, Slices, affine_of, with_samples
from cbir.images.files import TEXT_HEADER_BYTES, Opened
from cbir.images.header import MILLIMETRES
from cbir.images.inflating import inflated

_ENCODINGS = {"gz": "gzip", "gzip": "gzip", "bz2": "bzip2", "bzip2": "bzip2"}
_SPATIAL = ("domain", "space")


def open_reader(source: Opened) -> Slices:
    text = io.BytesIO(source.file.read(TEXT_HEADER_BYTES))
    header = nrrd.read_header(text)
    source.file.seek(text.tell())
    # pynrrd drops every letter outside ASCII, which would spoil the names of segments.
    fields = dict(re.findall(r"^([^:\n]+):=(.*?)\r?$", text.getvalue()[: text.tell()].decode(errors="replace"), re.M))
    if [header.pop(key) for key in ("data file", "datafile") if key in header]:
        source = source.data_file("an NRRD pair (.nhdr and .raw)")
    sizes, kinds = header["sizes"].tolist(), [str(kind).lower() for kind in header.get("kinds", [])]
    steps = _steps(header)
    spatial = [n for n, step in enumerate(steps) if np.isfinite(step).all()]
    first = spatial[0] if spatial else int(bool(kinds) and kinds[0] not in _SPATIAL)
    if first > 1 or spatial[:3] != list(range(first, first + len(spatial[:3]))):
        raise UnreadableError("an NRRD file whose axes of space do not follow each other; save it as NIfTI")

    one_voxel = {"dimension": 1, "sizes": np.ones(1, int), "encoding": "raw", "type": header["type"]}
    dtype = nrrd.read_data(one_voxel | {"endian": header.get("endian", "little")}, io.BytesIO(bytes(8))).dtype
    stream, offset = _voxels(source, header, math.prod(sizes) * dtype.itemsize)
    space = str(header.get("space", ""))
    letters = "".join(word[0] for word in space.split("-")).upper() if "-" in space else space.upper()
    oriented = bool(re.match("[LR][PA]S", letters)) and "space directions" in header
    affine = affine_of(steps[spatial], header.get("space origin", [])) if len(spatial) > 1 else np.eye(4)
    unit = MILLIMETRES.get(next(iter(header.get("space units", header.get("units", []))), ""))
    measured = len(spatial) > 1 and (oriented or unit is not None or not np.array_equal(affine[:3, :3], np.eye(3)))
    signs = [-1 if oriented and letter in "RA" else 1 for letter in letters[:2].ljust(2)]
    return Slices(
        Array(
            stream=stream,
            offset=offset,
            shape=tuple(sizes[first:]),
            dtype=with_samples(dtype, sizes[0] if first else 1),
            affine=np.diag([*np.multiply([*signs, 1], unit or 1.0), 1]) @ affine,
            measured=measured,
            oriented=oriented,
            compressed=header["encoding"] in _ENCODINGS,
            colour=bool(kinds) and ("color" in kinds[0] or (kinds[0] == "vector" and sizes[0] == 3 and dtype == "u1")),
            labels="Segment0_ID" in fields,
            fields=fields,
        )
    )


def _steps(header: dict[str, Any]) -> np.ndarray:
    """A row for each axis, which is NaN unless the axis runs through space."""
    if "space directions" in header:
        return np.asarray(header["space directions"], float)
    spacings = np.asarray(header.get("spacings", [math.nan] * header["dimension"]), float)
    spatial = np.flatnonzero(np.isfinite(spacings))[:3]
    steps = np.full((len(spacings), 3), math.nan)
    steps[spatial] = np.eye(3)[: len(spatial)] * spacings[spatial, None]
    return steps


def _voxels(source: Opened, header: dict[str, Any], length: int) -> tuple[Any, int]:
    """A stream, and where the voxels begin in it. pynrrd would hold them all in memory, several times over."""
    file, encoding = source.file, header["encoding"]
    if encoding not in (*_ENCODINGS, "raw"):
        return io.BytesIO(nrrd.read_data(header, io.BytesIO(file.read())).tobytes("F")), 0
    for _ in range(header.get("line skip", header.get("lineskip", 0))):
        if not file.readline():
            raise EOFError
    skip = header.get("byte skip", header.get("byteskip", 0))
    if encoding == "raw":
        return file, file.tell() + skip if skip >= 0 else max(0, file.seek(0, io.SEEK_END) - length)
    return (file if source.compressed else inflated(file, _ENCODINGS[encoding])), max(0, skip)
