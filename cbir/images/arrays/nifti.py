"""NIfTI, Analyze and FreeSurfer's MGH, through nibabel."""

from contextlib import suppress
from typing import Any

import nibabel
import numpy as np
from nibabel.freesurfer import mghformat

from cbir.errors import UnreadableError
from cbir.images.arrays.slicing import FROM_RAS, Array, Slices, is_usable
from cbir.images.files import TEXT_HEADER_BYTES, Opened

_COMMENT = 6
_MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}
"""By the header's code for its unit of length."""


def open_reader(source: Opened) -> Slices:
    start = source.file.read(nibabel.Nifti2Header.sizeof_hdr)
    header, paired = _header(start)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    offset = header.get_data_offset()
    fields = _texts(header, source) if is_nifti else {}
    if paired:
        source = source.data_file("a NIfTI or Analyze pair (.hdr and .img)")
    elif is_nifti:
        offset = max(offset, header.single_vox_offset)
    dtype = header.get_data_dtype()
    slope, intercept = header.get_slope_inter()
    affine = header.get_best_affine().astype(float)
    if not is_usable(affine):
        affine = header.get_base_affine()
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) % 8) if is_nifti else None
    is_mgh = isinstance(header, mghformat.MGHHeader)
    # Most writers leave the unit out and mean millimetres, unless they left the sizes out too.
    measured = is_mgh or unit is not None or not (nibabel.affines.voxel_sizes(affine) == 1).all()
    return Slices(
        Array(
            stream=source.file,
            offset=offset,
            shape=tuple(map(int, header.get_data_shape())),
            dtype=dtype,
            affine=np.diag([unit or 1.0] * 3 + [1.0]) @ FROM_RAS @ affine,
            measured=measured,
            oriented=bool(header["sform_code"] or header["qform_code"]) if is_nifti else is_mgh,
            compressed=source.compressed,
            rescale=(1.0, 0.0) if slope is None or dtype.names else (slope, intercept or 0.0),
            slice_axis=header.get_dim_info()[2] if is_nifti else None,
            labels=is_nifti and header.get_intent()[0] in ("label", "neuroname"),
            fields=fields,
        )
    )


def _texts(header: Any, source: Opened) -> dict[str, Any]:
    """The description, and for a label map the comments among the extensions."""
    comments = []
    if header.get_intent()[0] == "label" and header.single_vox_offset < header.get_data_offset() < TEXT_HEADER_BYTES:
        source.file.seek(0)
        with suppress(Exception):  # Other programs' extensions may be damaged.
            extensions = type(header).from_fileobj(source.file).extensions
            comments = [each.content.rstrip(b"\0") for each in extensions if each.code == _COMMENT]
    return {"description": header["descrip"].item().decode(errors="replace"), "comments": comments}


def _header(start: bytes) -> tuple[Any, bool]:
    """The header without its extensions, and whether its voxels lie in another file."""
    for kind, magic in ((nibabel.Nifti1Header, start[344:348]), (nibabel.Nifti2Header, start[4:8])):
        if magic in (kind.single_magic + b"\0", kind.pair_magic + b"\0"):
            return kind(start[: kind.sizeof_hdr]), magic.startswith(kind.pair_magic)
    if nibabel.AnalyzeHeader.may_contain_header(start):
        return nibabel.Spm2AnalyzeHeader(start[: nibabel.AnalyzeHeader.sizeof_hdr]), True
    if len(start) < mghformat.DATA_OFFSET:
        raise UnreadableError("the header is cut short; copy it again")
    return mghformat.MGHHeader(start[: mghformat.header_dtype.itemsize]), False
