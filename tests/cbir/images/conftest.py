import io

import numpy as np
import pytest
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from cbir import images
from cbir.settings import Settings


@pytest.fixture
def grey():
    """A smooth 40 x 56 picture with no symmetry, whose stretch changes nothing."""
    y, x = np.mgrid[:40, :56]
    return (3 * x + 4 * y - 30 + 20 * np.sin(x / 5)).clip(0, 255).astype("u1")


@pytest.fixture
def read():
    """All pictures of a path or a buffer, checked against what `inspect` says of it."""

    def run(source, frames=None, scale=None, **settings):
        pictures = list(images.read(source, Settings(**settings), frames, scale))
        if frames is None:
            header, first = images.inspect(source), pictures[0]
            assert (header.frames, header.width, header.height) == (len(pictures), first.width, first.height)
            assert header.metadata.items() <= first.metadata.items()
            assert (header.identity, header.places) == (first.identity, tuple(each.place for each in pictures))
        for picture in pictures:
            assert all(type(value) is images.SAFE_TAGS[key][0] for key, value in picture.metadata.items())
        return pictures

    return run


def dataset(tags):
    """A dict is a sequence of one item, and a tuple is a VR and a value."""
    made = Dataset()
    for keyword, value in tags.items():
        if isinstance(value, tuple):
            made.add_new(keyword, *value)
        elif "Sequence" in keyword:
            setattr(made, keyword, [dataset(item) for item in ([value] if isinstance(value, dict) else value)])
        else:
            setattr(made, keyword, value)
    return made


@pytest.fixture
def dicom():
    """A DICOM file in a buffer. Tags overrule what the pixels imply."""

    def write(pixels, syntax=uid.ExplicitVRLittleEndian, **tags):
        colour = pixels.ndim > 2 and pixels.shape[-1] == 3
        shape = pixels.shape[:-1] if colour else pixels.shape
        implied = {
            "SOPClassUID": uid.SecondaryCaptureImageStorage,
            "SOPInstanceUID": "1.2.3",
            "Modality": "OT",
            "NumberOfFrames": shape[0] if len(shape) == 3 else 1,
            "Rows": shape[-2],
            "Columns": shape[-1],
            "SamplesPerPixel": 3 if colour else 1,
            "PlanarConfiguration": 0,
            "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
            "BitsAllocated": 8 * pixels.itemsize,
            "BitsStored": 8 * pixels.itemsize,
            "PixelRepresentation": int(pixels.dtype.kind == "i"),
        }
        raw = pixels.astype(pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">")).tobytes()
        if pixels.dtype.kind == "f":
            implied["FloatPixelData"] = raw
        else:
            implied["PixelData"] = ("OW" if pixels.itemsize > 1 else "OB", raw)
        made = dataset(implied | tags)
        made.ensure_file_meta()
        made.file_meta.TransferSyntaxUID = syntax
        buffer = io.BytesIO()
        made.save_as(buffer, enforce_file_format=True)
        return buffer

    return write


@pytest.fixture
def body():
    """Makes a textured, lopsided volume of (slice, row, column)."""

    def make(shape=(6, 20, 24), seed=0):
        z, y, x = np.indices(shape)
        return (200 + 9 * x + 5 * y + 30 * z + np.random.default_rng(seed).integers(0, 60, shape)).astype("u2")

    return make


@pytest.fixture
def series(dicom, tmp_path):
    """Writes a volume as one MR file for each slice, and returns their paths. A callable tag gets its number."""

    def write(volume, axes=(1, 0, 0, 0, 1, 0), heights=None, lean=0.0, folder="series", start=0, **tags):
        across, down = np.reshape(axes, (2, 3)).astype(float)
        step = np.cross(across, down) + lean * down
        (tmp_path / folder).mkdir(exist_ok=True)
        paths = []
        for n, height in enumerate(3.0 * np.arange(len(volume)) if heights is None else heights):
            usual = {
                "Modality": "MR",
                "SOPClassUID": uid.MRImageStorage,
                "SOPInstanceUID": f"1.2.3.{start + n + 1}",
                "StudyInstanceUID": "1.2.4",
                "SeriesInstanceUID": "1.2.5",
                "InstanceNumber": start + n + 1,
                "PixelSpacing": [0.8, 1.25],
                "ImageOrientationPatient": [f"{cosine:.7f}" for cosine in axes],
                "ImagePositionPatient": [f"{value:.4f}" for value in (-20, 11, 40) + height * step],
            }
            own = {key: value(n) if callable(value) else value for key, value in tags.items()}
            paths.append(tmp_path / folder / f"{start + n}.dcm")
            paths[-1].write_bytes(dicom(volume[n], **usual | own).getvalue())
        return paths

    return write


@pytest.fixture
def volumes():
    """The volumes that some files make."""
    return lambda *paths: images.find_volumes([place for path in paths for place in images.inspect(path).places])


@pytest.fixture(params=["axial", "prone", "sagittal", "oblique"])
def axes(request):
    """The directions along the rows and down the columns."""
    oblique = Rotation.from_euler("xyz", [25, -15, 110], degrees=True).as_matrix()[:2].ravel()
    return {"axial": [1, 0, 0, 0, 1, 0], "prone": [-1, 0, 0, 0, -1, 0], "sagittal": [0, 1, 0, 0, 0, -1]}.get(
        request.param, oblique.tolist()
    )
