import gzip
import io
import logging
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from pydicom import uid

from benchmarks import ordinary_files
from cbir import images
from cbir.errors import InputError, UnreadableError
from cbir.settings import Settings


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer


@pytest.fixture
def each_kind(grey, dicom):
    tiff = io.BytesIO()
    tifffile.imwrite(tiff, grey)
    nifti = nibabel.Nifti1Image(grey, np.eye(4)).to_bytes()
    buffers = [saved(grey, kind) for kind in ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")]
    buffers += [tiff, dicom(grey), dicom(grey, uid.DeflatedExplicitVRLittleEndian)]
    return [buffer.getvalue() for buffer in buffers] + [nifti, gzip.compress(nifti)]


def test_the_34_ordinary_forms_show_one_picture(data, tmp_path, read):
    source = min((data / "radiographs" / "images").iterdir())
    ordinary_files.write_forms(source, tmp_path)
    (original,) = read(source)
    assert len(list(tmp_path.iterdir())) == 34
    for path in tmp_path.iterdir():
        (picture,) = read(path)
        assert (picture.width, picture.height) == (original.width, original.height), path.name
        assert np.abs(picture.grey.astype(int) - original.grey).mean() < 1, path.name


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientations(grey, read, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(grey, kind, exif=exif)
    assert read(file)[0].digest == images.from_array(ImageOps.exif_transpose(Image.open(file))).digest


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.jpeg2k_encode])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bits_survive(grey, read, encode, channels):
    deep = grey.astype("u2") * 3
    layers = [deep] * (1 if channels < 3 else 3) + [deep * 0 + 65535] * (1 - channels % 2)
    assert np.array_equal(read(io.BytesIO(encode(np.dstack(layers).squeeze())))[0].values, deep)


def test_one_bit_and_transparent_palettes(grey, read):
    assert np.array_equal(read(saved(grey > 99, "PNG"))[0].grey, (grey > 99) * 255)
    indexed = saved(Image.fromarray(grey).convert("P"), "PNG", transparency=255)
    assert np.array_equal(read(indexed)[0].values, np.where(grey == 255, 0, grey))


@pytest.mark.parametrize(("kind", "count"), [("GIF", 2), ("PNG", 2), ("MPO", 1)])
def test_animations_have_frames_and_photographs_do_not(grey, read, kind, count):
    pictures = read(saved(grey, kind, save_all=True, append_images=[Image.fromarray(~grey)]))
    assert [picture.frame for picture in pictures] == list(range(count))
    assert np.abs(pictures[-1].values - (grey, ~grey)[count - 1]).mean() < 2


def test_masks(grey):
    mask = grey > 99
    one, full = mask.astype("u1"), np.full_like(grey, 255)
    forms = [mask, one, np.dstack([0 * one, 0 * one, one]), np.dstack([one, full])]
    forms += [np.dstack([full, one]), np.dstack([0 * one] * 3 + [one])]
    for form in forms:
        assert np.array_equal(images.read_mask(saved(form, "PNG")), mask)
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(images.read_mask(saved(np.rot90(one), "PNG", exif=exif)), mask)
    with pytest.raises(UnreadableError, match="one picture"):
        images.read_mask(saved(grey, "GIF", save_all=True, append_images=[Image.fromarray(~grey)]))


def test_the_name_does_not_matter(each_kind, tmp_path, read):
    for content in each_kind:
        (tmp_path / "scan.txt").write_bytes(content)
        assert read(tmp_path / "scan.txt")[0].grey.size == 40 * 56


def test_a_file_that_is_cut_short_is_refused(each_kind, read):
    for content in each_kind:
        for share in (0.1, 0.5, 0.8):
            with pytest.raises(UnreadableError):
                read(io.BytesIO(content[: int(len(content) * share)]))


def test_damage_gives_a_picture_or_a_reason_and_no_noise(each_kind, read, caplog, recwarn):
    random, outcomes = np.random.default_rng(0), set()
    for content in each_kind * 15:
        damaged = np.frombuffer(content, "u1").copy()
        damaged[random.integers(0, min(450, len(content)), 2)] = random.integers(0, 256, 2)
        try:
            outcomes.add(type(read(io.BytesIO(damaged.tobytes()), [0])[0]))
        except UnreadableError as error:
            outcomes.add(type(error))
    assert outcomes == {images.Picture, UnreadableError}
    assert not caplog.records
    assert not recwarn.list


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"%PDF-1.4", "PDF"),
        (b"PK\x03\x04", "unpack"),
        (gzip.compress(b"notes"), "not NIfTI"),
        (b"BMI,weight,height\n22,70,180\n", "not an image"),
        (b"P5 60000 60000 255\n", "limit"),
        (b"P5 10000 9000 255\n", "limit"),
    ],
)
def test_reasons(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        images.inspect(io.BytesIO(content))


def test_bad_arguments(grey, tmp_path, read):
    for frame in (1, -1, 0.5):
        with pytest.raises(InputError, match="only frame 0"):
            read(saved(grey, "PNG"), [frame])
    with pytest.raises(InputError, match="path or a binary file"):
        read(7)
    with pytest.raises(UnreadableError, match="no such file"):
        read(tmp_path / "absent")
    with pytest.raises(UnreadableError, match="folder"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.dcm", "a.tif", "a.nii.gz"])
def test_memory_is_flat_in_the_number_of_frames(tmp_path, dicom, name):
    stack, path = np.random.default_rng(0).integers(0, 4096, (400, 128, 128), "u2"), tmp_path / name
    if name == "a.dcm":
        path.write_bytes(dicom(stack).getvalue())
    elif name == "a.tif":
        tifffile.imwrite(path, stack)
    else:
        nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), path)
    next(images.read(path, Settings()))
    tracemalloc.start()
    count = sum(1 for _ in images.read(path, Settings(), range(0, 400, 5)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 80
    assert peak < stack.nbytes / 4


def test_threads_leave_warnings_and_loggers_as_they_were(grey, dicom, read):
    files = [dicom(grey) for _ in range(40)]
    read(files[0])
    logger = logging.getLogger("pydicom")
    before = list(warnings.filters), list(logger.handlers), logger.propagate
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read, files))
    assert (warnings.filters, logger.handlers, logger.propagate) == before


def test_libraries_are_imported_only_when_needed(grey, tmp_path):
    Image.fromarray(grey).save(tmp_path / "a.png")
    code = """
import sys, cbir.images, cbir.settings
assert cbir.images.SAFE_TAGS and "numpy" not in sys.modules
next(cbir.images.read(sys.argv[1], cbir.settings.Settings()))
print(*{"pydicom", "tifffile", "nibabel", "imagecodecs"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"]).strip()
