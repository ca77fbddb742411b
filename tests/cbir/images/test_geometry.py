import gzip
import itertools
import random
import shutil
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from cbir import images
from cbir.images import Place, Turn, find_volumes


def all_turns(dimensions):
    flips = list(itertools.product((False, True), repeat=dimensions))
    return [Turn(axes, each) for axes in itertools.permutations(range(dimensions)) for each in flips]


def where(layout, index):
    index = np.array([*index, 1.0])
    index[layout.axis] = layout.steps[int(index[layout.axis])]
    return (layout.affine @ index)[:3]


def test_turns_agree_on_arrays_indexes_and_text():
    array = np.arange(24).reshape(2, 3, 4)
    for turn, other in zip(all_turns(3), random.Random(0).sample(all_turns(3), 48), strict=True):
        turned = turn.apply(array)
        assert np.array_equal(turn.inverse.apply(turned), array)
        assert np.array_equal(turn.then(other).apply(array), other.apply(turned))
        assert (Turn.parse(str(turn)), turn.order(array.shape)) == (turn, turned.shape)
        assert turned[1, 0, 1] == array[tuple((turn.matrix(array.shape) @ [1, 0, 1, 1])[:3].astype(int))]


@pytest.mark.parametrize("turn", all_turns(2), ids=str)
def test_a_box_follows_its_pixels(turn):
    mask = np.zeros((7, 10), bool)
    mask[1:3, 4:9] = True
    rows, columns = np.nonzero(turn.apply(mask))
    assert turn.box((4, 1, 9, 3), (10, 7)) == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


def test_a_series_lies_where_simpleitk_puts_it(series, volumes, body, axes):
    paths = series(body(), axes, InstanceNumber=lambda n: n * 5 % 6)
    shuffled = random.Random(0).sample(paths, 6)
    (layout,) = volumes(*shuffled)
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(paths[0].parent))
    image = sitk.ReadImage(names)
    assert tuple(str(shuffled[n]) for n in layout.slices) == names
    assert (layout.shape, layout.even) == (image.GetSize()[::-1], True)
    assert layout.spacing == pytest.approx(image.GetSpacing()[::-1], abs=1e-4)
    assert where(layout, (5, 7, 11)) == pytest.approx(image.TransformIndexToPhysicalPoint((11, 7, 5)), abs=1e-3)
    upright = sitk.GetArrayFromImage(sitk.DICOMOrient(image, "LPS"))
    assert np.array_equal(layout.upright.apply(body()), upright)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.hdr", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_one_scan_is_the_same_in_any_format(series, volumes, read, body, axes, tmp_path, name):
    paths = series(body(), axes, WindowCenter=lambda n: 300 + 20 * n, WindowWidth=100)
    scales = images.grey_scales([(path, images.inspect(path)) for path in paths])
    slices = [read(path, scale=scale)[0] for path, scale in zip(paths, scales, strict=True)]
    image = sitk.DICOMOrient(sitk.ReadImage(list(map(str, paths))), "RIA")
    sitk.WriteImage(image, tmp_path / name, useCompression=name != "a.hdr" and axes[0] != 1)
    pictures, (layout,) = read(tmp_path / name), volumes(tmp_path / name)
    assert [p.grey.tolist() for p in pictures] in ([p.grey.tolist() for p in slices[::step]] for step in (1, -1))

    order = 1 if name.startswith("a.mh") else -1
    assert layout.shape == sitk.GetArrayFromImage(image).shape[::order]
    assert where(layout, (2, 3, 4)[::order]) == pytest.approx(image.TransformIndexToPhysicalPoint((4, 3, 2)), abs=1e-3)
    assert Place.from_json(pictures[2].place.to_json()) == pictures[2].place


@pytest.mark.parametrize(
    ("heights", "lean", "steps", "spacing"),
    [
        ([0, 3, 6, 12, 15, 18], 0, [0, 1, 2, 4, 5, 6], 3),
        ([0, 2, 4, 6, 11, 16], 0, [0, 1, 2, 3, 5.5, 8], 2),
        ([0, 0.62, 1.25, 1.88, 2.5, 3.125], 0, range(6), 0.625),
        ([0, 3, 6, 9, 12, 15], 0.5, range(6), 3),
        ([0, 3, 9, 12, 15, 18], -0.3, [0, 1, 3, 4, 5, 6], 3),
    ],
)
def test_gaps_uneven_steps_and_tilt(series, volumes, body, heights, lean, steps, spacing):
    paths = series(body(), heights=heights, lean=lean)
    (layout,) = volumes(*paths)
    assert (layout.steps.tolist(), layout.spacing) == (pytest.approx(list(steps)), (spacing, 0.8, 1.25))
    for n, path in enumerate(paths):
        true = sitk.ReadImage(path).TransformIndexToPhysicalPoint((11, 7, 0))
        assert where(layout, (n, 7, 11)) == pytest.approx(true, abs=0.01)


@pytest.mark.parametrize(
    "tags",
    [
        lambda t: {"EchoNumbers": t + 1},
        lambda t: {"EchoTime": 10 + 30 * t, "InstanceNumber": lambda n: 3 * n + (t + n) % 3},
        lambda t: {"TemporalPositionIdentifier": t + 1, "InstanceNumber": None},
        lambda t: {"TriggerTime": lambda n: 100 * t + n % 2, "InstanceNumber": lambda n: 50 - 3 * n - t},
        lambda t: {"ImageType": ["ORIGINAL", "PRIMARY", "MPR"[t]], "InstanceNumber": lambda n: n},
        lambda t: {"AcquisitionNumber": lambda n: n // 3},
        lambda t: {"InstanceNumber": lambda n: 3 * n + t},
        lambda t: {"SeriesInstanceUID": "", "SeriesNumber": t + 9, "InstanceNumber": lambda n: n},
    ],
)
def test_each_echo_phase_and_time_point_is_a_volume(series, volumes, body, tags):
    paths = [path for t in range(3) for path in series(body(seed=t), start=6 * t, **tags(t))]
    assert [layout.slices for layout in volumes(*paths)] == [tuple(range(6 * t, 6 * t + 6)) for t in range(3)]
    assert [len(layout.slices) for layout in volumes(*paths[:-2])] == [6, 6, 4]


def test_repeats_localizers_and_other_grids_stay_out(series, volumes, read, body, tmp_path):
    paths = series(body())
    copies = [shutil.copy(path, f"{path} (1)") for path in paths[2:5]]
    localizers = series(body()[:2], heights=[-3, -6], start=10, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    others = series(body()[:1], [0, 1, 0, 0, 0, -1], start=20) + series(body()[:1, :9], heights=[18], start=30)
    (layout,) = volumes(*paths, *copies, *localizers, *others)
    assert (layout.slices, layout.repeats) == (tuple(range(6)), {6: 2, 7: 3, 8: 4})

    pictures = [read(path)[0] for path in paths + series(body()[:2], start=40)]
    (layout,) = find_volumes([each.place for each in pictures], [each.digest for each in pictures])
    assert (layout.slices, layout.repeats) == (tuple(range(6)), {6: 0, 7: 1})


def test_acquisitions_that_overlap_at_their_ends_are_one_volume(series, volumes, body):
    paths = series(body(), AcquisitionNumber=1) + series(body(), heights=range(15, 33, 3), start=6, AcquisitionNumber=2)
    assert [layout.shape[0] for layout in volumes(*paths)] == [11]


def test_stacks_side_by_side_are_two_volumes(series, volumes, body):
    paths = series(body()) + series(body(), start=6, ImagePositionPatient=lambda n: [-20, 200, 41 + 3 * n])
    assert [layout.slices for layout in volumes(*paths)] == [tuple(range(6)), tuple(range(6, 12))]


def test_a_cine_loop_is_no_volume(series, volumes, dicom, body):
    assert not volumes(*series(body(), heights=[0] * 6, TriggerTime=lambda n: 40 * n))
    assert not volumes(dicom(body(), Modality="US"))
    assert not volumes(dicom(body(), Modality="MR", FrameIncrementPointer=0x00181063, SliceThickness=5))


def test_emptied_uids_go_by_folder(series, body):
    def keys(**tags):
        paths = series(body(), StudyInstanceUID="", SeriesInstanceUID="", **tags)
        return {images.series_key(path, images.inspect(path)) for path in paths}

    assert len(keys()) == 1
    assert keys() != keys(folder="other") != keys(PatientID="17")


def enhanced(dicom, volume, frames):
    own = [
        {
            "PlanePositionSequence": {"ImagePositionPatient": [5, 6, z]},
            "FrameContentSequence": {"TemporalPositionIndex": time},
        }
        for time, z in frames
    ]
    shared = {
        "PlaneOrientationSequence": {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        "PixelMeasuresSequence": {"PixelSpacing": [1, 2], "SpacingBetweenSlices": 4},
    }
    groups = {"PerFrameFunctionalGroupsSequence": own, "SharedFunctionalGroupsSequence": shared}
    return dicom(volume, Modality="MR", SOPClassUID=uid.EnhancedMRImageStorage, **groups)


def test_enhanced_files(dicom, volumes, body, tmp_path):
    (tmp_path / "a.dcm").write_bytes(enhanced(dicom, body(), [(1, 4 * z) for z in range(6)]).getvalue())
    (layout,), image = volumes(tmp_path / "a.dcm"), sitk.ReadImage(tmp_path / "a.dcm")
    assert where(layout, (5, 7, 11)) == pytest.approx(image.TransformIndexToPhysicalPoint((11, 7, 5)))
    (layout,) = volumes(enhanced(dicom, body(), [(1, -4 * z) for z in range(6)]))
    assert (layout.slices, where(layout, (5, 0, 0)).tolist()) == (tuple(range(6)), [5, 6, -20])
    layouts = volumes(enhanced(dicom, body(), [(2, 4), (1, 4), (1, 0), (2, 0), (1, 8), (2, 8)]))
    assert [layout.slices for layout in layouts] == [(2, 1, 4), (3, 0, 5)]


def test_a_volume_in_one_file_keeps_its_grid_when_slices_are_missing(body, tmp_path):
    nibabel.Nifti1Image(np.stack([body().T] * 2, axis=-1), np.diag([1, 1, 4, 1])).to_filename(tmp_path / "a.nii")
    places = images.inspect(tmp_path / "a.nii").places
    whole, (first, second) = find_volumes(places)[0], find_volumes([places[n] for n in (1, 3, 10, 11)])
    assert (first.slices, second.slices) == ((None, 0, None, 1, None, None), (None,) * 4 + (2, 3))
    assert first.shape == (24, 20, 6)
    assert np.array_equal(first.affine, whole.affine)


def test_a_mosaic_is_its_slices(dicom, read, volumes, body):
    slices = body((7, 8, 8))
    tiles = np.concatenate([slices, np.zeros((2, 8, 8), "u2")]).reshape(3, 3, 8, 8).swapaxes(1, 2).reshape(24, 24)
    place = {
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [-36, -36, 0],
        "PixelSpacing": [3, 3],
    }
    tags = {"Modality": "MR", "ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], "SpacingBetweenSlices": 4, **place}
    file = dicom(tiles, AcquisitionMatrix=[8, 0, 0, 8], **tags)
    assert [bool(picture.skip) for picture in read(file)] == [False] * 7 + [True] * 2
    file.seek(0)
    dataset = pydicom.dcmread(file)
    dataset.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 7)
    file.seek(0)
    dataset.save_as(file)
    assert np.array_equal([picture.values for picture in read(file)], slices)
    (layout,) = volumes(file)
    assert (layout.shape, where(layout, (6, 0, 0)).tolist()) == ((7, 8, 8), [-12, -12, 24])


def test_a_real_mosaic_lies_where_nibabel_puts_it(volumes, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        from nibabel.nicom import dicomwrappers
    packed = Path(dicomwrappers.__file__).parent / "tests/data/siemens_dwi_1000.dcm.gz"
    (tmp_path / "a.dcm").write_bytes(gzip.decompress(packed.read_bytes()))
    theirs, (layout,) = dicomwrappers.wrapper_from_file(tmp_path / "a.dcm"), volumes(tmp_path / "a.dcm")
    assert layout.shape == (48, 128, 128)
    assert where(layout, (40, 7, 11)) == pytest.approx((theirs.affine @ [7, 11, 40, 1])[:3], abs=0.01)
