"""Zeroing the deleted values in a stopped server's files.

Neo4j deletes a value by marking its record as free, and a shorter value that takes the record over leaves the rest.
The Community edition has no tool that clears those bytes, and to export and import a large graph takes minutes. So they
are zeroed where they lie. That rests on one layout, "record-aligned-1.1", which the pinned jars fix and which is
checked first. No byte that Neo4j reads is changed, so the work can be killed at any moment.
"""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cbir.errors import ArchiveError

Bytes = NDArray[np.uint8]

_LAYOUT = b"\x06record\x01\x07aligned\x01\x01\x01"
_PAGE = 8192
"""No record crosses the end of a page."""
_PAGES_AT_ONCE = 512
_NODE, _RELATIONSHIP, _PROPERTY = 15, 34, 41
_CHAINED = ("propertystore.db.strings", "propertystore.db.arrays", "nodestore.db.labels")
"""Long values, cut into chains of records. The first record of each file holds their size."""
_CHAIN_HEADER, _CHAIN_IN_USE = 8, 0x10
_PROPERTY_HEADER, _BLOCKS = 9, 4

_LONG, _DOUBLE, _SHORT_STRING, _SHORT_ARRAY, _POINT, _TEMPORAL = 6, 8, 11, 12, 13, 14
_CHARACTER_BITS = np.array([8, 4, 4, 5, 5, 5, 6, 6, 6, 7, 8, 4, 4, *[64] * 19])
"""By a short string's encoding. An unknown one is taken to fill the record."""
_TEMPORAL_BLOCKS = np.array([_BLOCKS, 2, 2, 2, 2, 3, *[_BLOCKS] * 10])
"""By kind: none, date, local time, local date and time, time, date and time, duration."""


def zero_deleted(database: Path) -> None:
    if _LAYOUT not in (database / "neostore").read_bytes():
        raise ArchiveError(f"The files in {database} have an unknown layout, so deleted values cannot be erased.")
    _zero(database / "neostore.nodestore.db", _NODE, _kept_of_entities)
    _zero(database / "neostore.relationshipstore.db", _RELATIONSHIP, _kept_of_entities)
    _zero(database / "neostore.propertystore.db", _PROPERTY, _kept_of_properties)
    for name in _CHAINED:
        with (path := database / f"neostore.{name}").open("rb") as file:
            size = int.from_bytes(file.read(4), "big")
        _zero(path, size, _kept_of_chains, reserved=1)


def _zero(path: Path, size: int, kept: Callable[[Bytes], NDArray[np.intp]], reserved: int = 0) -> None:
    """`kept` is given records by page, and says how many of the first bytes of each are in use."""
    buffer = np.empty((_PAGES_AT_ONCE, _PAGE), np.uint8)
    with path.open("r+b") as file:
        for start in range(0, path.stat().st_size, buffer.size):
            file.seek(start)
            pages = buffer[: file.readinto(buffer.data) // _PAGE]
            records = pages[:, : _PAGE // size * size].reshape(len(pages), _PAGE // size, size)
            lengths = kept(records)
            if start == 0:
                lengths[:1, :reserved] = size
            page, place = np.nonzero(lengths < size)
            short = records[page, place]
            cleared = short * (np.arange(size) < lengths[page, place, None])
            records[page, place] = cleared
            for changed in np.unique(page[(short != cleared).any(axis=1)]).tolist():
                file.seek(start + changed * _PAGE)
                file.write(pages[changed].data)
        file.flush()
        os.fsync(file.fileno())


def _kept_of_entities(records: Bytes) -> NDArray[np.intp]:
    return np.where(records[..., 0] & 1, records.shape[-1], 0)


def _kept_of_chains(records: Bytes) -> NDArray[np.intp]:
    header = records[..., :4].view(">u4")[..., 0].astype(np.intp)
    return np.where(_bits(header, 24, 8) & _CHAIN_IN_USE, _CHAIN_HEADER + _bits(header, 0, 24), 0)


def _kept_of_properties(records: Bytes) -> NDArray[np.intp]:
    """A record has four blocks, of which a value takes one or more. Where a value could begin, a zero block ends it."""
    blocks = records[..., _PROPERTY_HEADER:].view(">i8")
    first, second, third, fourth = np.moveaxis(blocks == 0, -1, 0)
    lengths = np.where(first, 0, _PROPERTY)
    # Something follows a zero block here. It is a remnant, unless that zero is part of a value.
    doubtful = ~first & ((second & ~third) | (third & ~fourth))
    values = blocks[doubtful].astype(np.int64)
    used = np.zeros(len(values), np.intp)
    for place in range(_BLOCKS):
        used += np.where((used == place) & (values[:, place] != 0), _width(values[:, place]), 0)
    lengths[doubtful] = _PROPERTY_HEADER + 8 * used
    return lengths


def _width(block: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many blocks the values take that begin with these. Above 24 bits of key come 4 of type, then the value."""
    kind, subkind = _bits(block, 24, 4), _bits(block, 28, 4)
    string_bits = 39 + _bits(block, 33, 6) * _CHARACTER_BITS[_bits(block, 28, 5)]
    array_bits = 44 + _bits(block, 32, 6) * ((_bits(block, 38, 6) - 1) % 64 + 1)
    widths = {
        _LONG: 2 - _bits(block, 28, 1),
        _DOUBLE: 2,
        _SHORT_STRING: -(-string_bits // 64),
        _SHORT_ARRAY: -(-array_bits // 64),
        _POINT: 1 + _bits(block, 32, 4),
        # A date or a local time that is small enough lies in its first block.
        _TEMPORAL: _TEMPORAL_BLOCKS[subkind] - np.isin(subkind, (1, 2)) * _bits(block, 32, 1),
    }
    plain = np.where((kind > 0) & (kind <= _TEMPORAL), 1, _BLOCKS)
    return np.select([kind == each for each in widths], list(widths.values()), plain)


def _bits(numbers: NDArray[np.int64], lowest: int, count: int) -> NDArray[np.int64]:
    return (numbers >> lowest) & (2**count - 1)
