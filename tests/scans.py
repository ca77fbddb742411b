"""Small drawn volumes, as NIfTI files and as DICOM series."""

import nibabel
import numpy as np

from tests import phantoms

AXIAL = (1, 0, 0, 0, 1, 0)


def body(shape=(12, 40, 48), seed=0):
    """A textured, lopsided body as (slice, row, column), and the mask of a bright ball in it."""
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    inside = (z / 1.4) ** 2 + (y / 0.9) ** 2 + (x / 0.8) ** 2 < 1
    ball = ((z - 0.2) / 0.5) ** 2 + ((y + 0.3) / 0.3) ** 2 + ((x - 0.25) / 0.25) ** 2 < 1
    texture = 400 + 60 * np.sin(5 * x + 3 * z + seed) * np.cos(4 * y - 2 * z)
    noise = np.random.default_rng(seed).normal(20, 3, shape)
    return (np.where(ball, 1000, inside * texture) + noise).astype(np.uint16), ball


def write_nifti(path, stack, spacing=(5, 2, 2), order=(2, 1, 0)):
    """`stack` lies as an axial DICOM series does. The file's axes are the stack's, in `order`."""
    steps = np.array([(0, 0, spacing[0]), (0, -spacing[1], 0), (-spacing[2], 0, 0)], float)
    affine = np.eye(4)
    affine[:3, :3] = steps[list(order)].T
    image = nibabel.Nifti1Image(stack.transpose(*order, *range(3, stack.ndim)), affine)
    image.header.set_xyzt_units("mm")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def write_series(folder, stack, heights=None, only=None, axes=AXIAL, **tags):
    """MR slices of 2 mm pixels at these heights, or 5 mm apart. The files are named against their order."""
    tags = {"Modality": "MR", "PatientID": "P1", "StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3"} | tags
    heights = 5 * np.arange(len(stack)) if heights is None else heights
    for n in range(len(stack)) if only is None else only:
        place = {"ImageOrientationPatient": list(axes), "ImagePositionPatient": [0, 0, float(heights[n])]}
        phantoms.write_dicom(folder / f"{999 - n}.dcm", stack[n], **{"PixelSpacing": [2, 2]} | place | tags)
    return folder
