import io

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from cbir import images
from cbir.images import from_array
from cbir.settings import Settings


@pytest.fixture
def head():
    """Air, a skull, and a brain that runs from 0 to 60 HU."""
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    radius = np.hypot(y, x)
    return np.select([radius < 0.6, radius < 0.7], [30 + 50 * x + y, 1200], -1000).round().astype("i2"), radius


def nifti(slices, dtype=None):
    return io.BytesIO(nibabel.Nifti1Image(np.array(slices).T, np.diag([-1, -1, 5, 1]), dtype=dtype).to_bytes())


@pytest.mark.parametrize("window", [None, (40, 80)])
def test_a_ct_looks_the_same_whatever_its_format_window_and_padding(head, dicom, read, window):
    units, radius = head
    padded = np.where(radius > 1, np.int16(-3024), units)
    tags = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}
    files = [
        dicom((units + 1024).astype("u2"), WindowCenter=c, WindowWidth=w, **tags) for c, w in ((40, 80), (-600, 1500))
    ]
    files += [dicom(padded + 1024, **tags), nifti([units]), nifti([padded] * 3), nifti([padded + 0.2], "i2")]
    pictures = [read(file, ct_window=window)[0] for file in files] + [from_array(units, Settings(ct_window=window))]
    for picture in pictures:
        assert np.abs(picture.grey.astype(int) - pictures[0].grey).max() <= (3 if window else 1)
        assert (picture.metadata["units"], picture.values.min() >= -1024) == ("HU", True)
    assert np.ptp(pictures[0].grey[radius < 0.6]) >= (180 if window else 38)
    assert (
        np.abs(images.shown(units, pictures[0].scale, Settings(ct_window=window)) - 1.0 * pictures[0].grey).max() <= 1
    )


def test_air_in_a_ct_stays_dark(head, read):
    air = np.random.default_rng(0).normal(-1000, 10, (64, 64)).astype("i2")
    assert read(nifti([air, head[0], head[0]]))[0].grey.max() <= 3


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.uniform(-4096, 4096, (64, 64)),
        lambda random: random.uniform(-1000, 1000, (64, 64)),
        lambda random: random.normal(0, 600, (64, 64)),
        lambda random: random.laplace(0, 150, (64, 64)),
        lambda random: np.where(np.tri(64) > 0, -2000, random.uniform(0, 900, (64, 64))),
    ],
)
def test_other_signed_values_are_no_ct(make):
    assert "units" not in from_array(make(np.random.default_rng(0)).astype("i2")).metadata


@pytest.mark.parametrize("tags", [{}, {"ImagePositionPatient": None}])
def test_a_series_has_one_grey_scale(series, read, body, tags):
    activity = body().astype(float) * np.array([0.01, 0.5, 1, 1, 0.5, 0.01])[:, None, None]
    slopes = activity.max(axis=(1, 2)) / 30000
    stored = (activity / slopes[:, None, None]).round().astype("u2")
    paths = series(
        stored,
        Modality="PT",
        RescaleSlope=lambda n: f"{slopes[n]:.8f}",
        RescaleIntercept=0,
        PixelSpacing=[1, 1],
        **tags,
    )
    scales = images.grey_scales([(path, images.inspect(path)) for path in paths])
    for pictures in ([read(p, scale=s)[0] for p, s in zip(paths, scales, strict=True)], read(nifti(activity))):
        greys = np.array([picture.grey for picture in pictures])
        assert (greys[0].max() <= 3, greys.max()) == (True, 255)
        assert np.abs(greys.astype(int) - images.shown(activity, scales[0])).max() <= 1
        assert np.asarray(Image.open(io.BytesIO(pictures[0].preview()))).max() <= 5
    assert np.array_equal(read(nifti(activity), [4])[0].grey, greys[4])
    assert images.Scale.from_json(scales[0].to_json()) == scales[0]


def test_a_fill_value_takes_no_contrast(read, body):
    volume = np.where(np.tri(20, 24) > 0, -9999.0, body())
    assert np.ptp(read(nifti(volume))[3].grey[np.tri(20, 24) == 0]) > 100


def test_a_negative_series_is_inverted_once(series, read, body):
    paths = series(1000 - body(), PhotometricInterpretation="MONOCHROME1", PixelSpacing=[1, 1])
    scale = images.grey_scales([(path, images.inspect(path)) for path in paths])[0]
    assert np.abs(read(paths[2], scale=scale)[0].grey.astype(int) - read(nifti(body()))[2].grey).max() <= 1


def test_radiographs_of_one_series_keep_their_own_scales(dicom, grey):
    files = [dicom(pixels, Modality="DX", SeriesInstanceUID="1.2") for pixels in (grey, grey // 4)]
    assert images.grey_scales([(file, images.inspect(file)) for file in files]) == [None, None]


@pytest.mark.parametrize("values", [(1,), (255,), (1, 2, 3), (63, 126, 189), (2, 41, 2035)])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_label_maps_are_no_images(read, values, dtype):
    labels = np.zeros((100, 24, 24), dtype)
    for n, value in enumerate(values):
        labels[50, 2 + 6 * n : 8 + 6 * n, 3:20] = value
    assert all("label map" in picture.skip for picture in read(nifti(labels), [0, 50]))
    stack = io.BytesIO()
    tifffile.imwrite(stack, labels[48:54])
    assert "label map" in read(stack)[2].skip


def test_blank_slices_are_no_images_but_faint_ones_are(read, body):
    counts = np.random.default_rng(0).poisson(0.4, (3, 30, 30)).astype("u1")
    ramp = np.add.outer(np.arange(40), np.arange(40))[None].repeat(2, 0).astype("u1") // 4
    assert not any(picture.skip for slices in (counts, ramp) for picture in read(nifti(slices)))
    volume = body()
    volume[1] = 7
    assert [picture.skip and picture.skip[:7] for picture in read(nifti(volume))[:3]] == [None, "a blank", None]
    assert all("blank" in picture.skip for picture in read(nifti(0 * volume)))


@pytest.mark.parametrize(
    ("name", "level", "skipped"),
    [
        ("a.png", 255, False),
        ("a.png", 1, True),
        ("a_mask.png", 255, True),
        ("masks/a.png", 255, True),
        ("damask.png", 90, False),
    ],
)
def test_a_drawing_is_a_mask_only_by_its_name_or_its_numbers(read, grey, tmp_path, name, level, skipped):
    (tmp_path / "masks").mkdir()
    Image.fromarray((grey > 99) * np.uint8(level)).save(tmp_path / name)
    assert bool(read(tmp_path / name)[0].skip) == skipped
    Image.fromarray(grey).save(tmp_path / name)
    assert not read(tmp_path / name)[0].skip


@pytest.mark.parametrize("folder", ["abdomen", "cardiac", "hippocampus"])
def test_real_label_maps_are_told_from_their_scans(data, folder):
    for mask in sorted((data / folder / "masks").iterdir())[:2]:
        for path, skipped in ((mask, True), (data / folder / "images" / mask.name, False)):
            nameless = io.BytesIO(path.read_bytes())
            assert bool(images.grey_scales([(nameless, images.inspect(nameless))])[0].skip) == skipped
