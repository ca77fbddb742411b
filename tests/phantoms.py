"""Drawn images that stand in for real ones, so that most tests need no data."""

import numpy as np
import pydicom
from PIL import Image
from scipy import ndimage

KINDS = ("chest", "bone", "head")
WIDTH, HEIGHT = 300, 240


def draw(kind, seed):
    """An 8-bit picture, and the box of the bright disc in it. Each seed moves and scales the parts a little."""
    random = np.random.default_rng([KINDS.index(kind), seed])
    y, x = np.mgrid[:HEIGHT, :WIDTH]

    def ellipse(cx, cy, rx, ry):
        cx, cy = cx + random.uniform(-6, 6), cy + random.uniform(-6, 6)
        rx, ry = np.multiply((rx, ry), random.uniform(0.92, 1.08))
        return ((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 < 1

    picture = np.full((HEIGHT, WIDTH), 15.0)
    parts, centre = {
        "chest": ([(150, 120, 135, 112, 150), (90, 115, 40, 80, 50), (212, 115, 40, 80, 50)], (90, 100)),
        "bone": ([(150, 120, 70, 300, 90), (130, 120, 12, 300, 200), (178, 120, 8, 300, 190)], (250, 60)),
        "head": ([(150, 120, 95, 108, 220), (150, 120, 80, 92, 105), (150, 90, 10, 28, 35)], (150, 165)),
    }[kind]
    for *shape, grey in parts:
        picture[ellipse(*shape)] = grey
    disc = ellipse(*centre, 15, 15)
    picture[disc] = 235
    texture = ndimage.gaussian_filter(random.normal(size=picture.shape), 4) * 60 + random.normal(size=picture.shape)
    rows, columns = np.nonzero(disc)
    box = int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1
    return (ndimage.gaussian_filter(picture, 1) + texture).clip(0, 255).astype(np.uint8), box


def write_png(path, kind="chest", seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw(kind, seed)[0]).save(path)
    return path


def write_dicom(path, pixels, **tags):
    """A DICOM file of one frame or several."""
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
    dataset.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_collection(folder):
    """Eight images of each kind, two to a group. Chests are CT of 0.8 mm pixels, two to a patient; the rest are PNG."""
    lines = ["path,label,group,age,split"]
    for kind in KINDS:
        for seed in range(8):
            name = f"images/{kind}{seed}.{'dcm' if kind == 'chest' else 'png'}"
            if kind == "chest":
                who = {
                    "PatientID": f"MRN-{seed // 2:04}",
                    "PatientName": "Doe^Jane",
                    "StudyInstanceUID": f"1.2.{seed // 2}",
                }
                units = {"PixelSpacing": [0.8, 0.8], "RescaleSlope": 5, "RescaleIntercept": -1000}
                write_dicom(folder / name, draw(kind, seed)[0], SeriesInstanceUID=f"1.3.{seed}", **who, **units)
            else:
                write_png(folder / name, kind, seed)
            lines.append(f"{name},{kind},{kind}-{seed // 2},{30 + 5 * seed},{'train' if seed < 6 else 'test'}")
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder
