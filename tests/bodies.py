"""Drawn pictures and volumes whose structures are known exactly."""

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage

from tests import phantoms

SPACING = (2.0, 2.5, 4.0)
AFFINE = np.array([[-2.0, 0, 0, 40], [0, 2.5, 0, -50], [0, 0, 4, 8], [0, 0, 0, 1]])
HEART = {1: "left_ventricle", 2: "myocardium", 3: "right_ventricle"}


def _ball(shape, centre, radii):
    return sum(((axis - c) / r) ** 2 for axis, c, r in zip(np.indices(shape), centre, radii, strict=True)) < 1


def _shown(values, random):
    return (ndimage.gaussian_filter(values, 0.6) + random.normal(0, 2, values.shape)).clip(0, 255).astype(np.uint8)


def chest(seed):
    """A picture, and the masks of its lungs and heart. Odd ones have a nodule in the right lung."""
    random, shape = np.random.default_rng(seed), (100, 120)

    def part(centre, radii):
        return _ball(shape, centre + random.uniform(-1.5, 1.5, 2), radii * random.uniform(0.93, 1.07, 2))

    values = np.where(part((50, 60), (48, 56)), 140.0, 10)
    heart = part((64, 63), (15, 19))
    masks = {"right_lung": part((46, 35), (32, 17)) & ~heart, "left_lung": part((46, 86), (30, 15)) & ~heart}
    values[masks["right_lung"] | masks["left_lung"]], values[heart] = 50, 215
    values[_ball(shape, (36, 34), (4, 4)) & bool(seed % 2)] = 190
    return _shown(values, random), masks | {"heart": heart}


def write_chest(folder, seed):
    """Even ones are CT with oblong pixels, in Hounsfield units; odd ones are PNG."""
    pixels, masks = chest(seed)
    folder.mkdir(parents=True, exist_ok=True)
    if seed % 2:
        Image.fromarray(pixels).save(path := folder / f"chest{seed}.png")
        return path, masks
    tags = {"PixelSpacing": [2.4, 2.5], "RescaleSlope": 2, "RescaleIntercept": -200, "PatientID": f"P{seed}"}
    return phantoms.write_dicom(folder / f"chest{seed}.dcm", pixels, **tags), masks


def heart(seed, cavity=1.0):
    """A volume (x, y, z) and its label map: see `HEART`. The first slice is blank."""
    random, shape = np.random.default_rng(seed), (48, 40, 14)
    centre = np.array([28, 20, 7]) + random.uniform(-1, 1, 3) * (1, 1, 0.3)
    labels = np.zeros(shape, np.uint8)
    labels[_ball(shape, centre - (12, 0, 0), (7, 8, 4))] = 3
    labels[_ball(shape, centre, (11, 9, 5.4))] = 2
    labels[_ball(shape, centre, np.multiply((8, 6.4, 4), cavity))] = 1
    values = np.choose(labels, [np.where(_ball(shape, (24, 20, 7), (23, 19, 40)), 110.0, 10), 230, 50, 190])
    voxels = _shown(values, random)
    voxels[..., 0] = 0
    return voxels, labels


def write_nifti(path, voxels, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(path)
    return path


def write_series(folder, stack, taken=None, uid="1.2.3", directions=(1, 0, 0, 0, 1, 0)):
    """A CT series from (slice, row, column), or those of its slices that are `taken`. Names run against the order."""
    normal = np.cross(directions[:3], directions[3:])
    tags = {
        **{"PatientID": f"P{uid}", "PatientName": "Doe^Jane", "PatientBirthDate": "", "PatientSex": ""},
        **{"StudyInstanceUID": f"{uid}.1", "SeriesInstanceUID": uid, "FrameOfReferenceUID": f"{uid}.2"},
        **{"StudyID": "", "StudyDate": "", "StudyTime": "", "AccessionNumber": ""},
        **{"PixelSpacing": [2.5, 2], "SliceThickness": 4, "RescaleSlope": 1, "RescaleIntercept": -100},
        "ImageOrientationPatient": list(directions),
    }
    for n in range(len(stack)) if taken is None else taken:
        place = {"ImagePositionPatient": (4.0 * n * normal).round(6).tolist(), "SOPInstanceUID": f"{uid}.3.{n + 1}"}
        phantoms.write_dicom(folder / f"IM{99 - n}.dcm", stack[n], **tags, **place)
    return folder


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))
