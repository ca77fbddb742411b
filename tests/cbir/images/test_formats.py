import bz2
import gzip
import io
import logging
import pickle
import struct
import threading
import warnings
import zipfile
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile

from cbir import images
from cbir.errors import UnreadableError
from cbir.images import files, from_array, inspect
from cbir.images.quiet import quietly


def values(pictures):
    return np.array([picture.values for picture in pictures])


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_nrrd(read, body, tmp_path, encoding, name):
    nrrd.write(str(tmp_path / name), body().T.astype(">i2"), {"encoding": encoding, "spacings": [2, 2, 5]})
    pictures = read(tmp_path / name)
    assert np.array_equal(values(pictures), body())
    assert (pictures[0].spacing, "plane" in pictures[0].metadata) == ((2, 2), False)
    assert {images.main_file(path) for path in tmp_path.iterdir() if path.suffix != ".txt"} == {str(tmp_path / name)}


def test_nrrd_in_ras(read, body, tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), body().T, {"space": "right-anterior-superior", "space directions": np.eye(3)})
    assert np.array_equal(values(read(tmp_path / "a.nrrd")), body()[:, ::-1, ::-1])


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_pictures_colours_and_time_points_of_itk(read, volumes, grey, body, tmp_path, name):
    colour = np.dstack([grey, ~grey, grey // 2])
    for pixels in (grey, colour):
        sitk.WriteImage(sitk.GetImageFromArray(pixels, isVector=pixels.ndim == 3), tmp_path / name)
        (picture,) = read(tmp_path / name)
        assert (picture.digest, picture.spacing) == (from_array(pixels).digest, None)
    sitk.WriteImage(sitk.GetImageFromArray(np.stack([body(), body(seed=1)]), isVector=False), tmp_path / name)
    assert np.array_equal(values(read(tmp_path / name))[6:], body(seed=1))
    assert len(volumes(tmp_path / name)) == 2


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.MGHImage, "a.mgz"),
        (nibabel.MGHImage, "a.mgh"),
        (nibabel.Nifti1Pair, "a.img"),
        (nibabel.Nifti2Pair, "a.img.gz"),
    ],
)
def test_nibabels_other_formats(read, body, tmp_path, kind, name):
    kind(body().T.astype("i2"), np.diag([-2, -2, 5, 1])).to_filename(tmp_path / name)
    pictures = read(tmp_path / name)
    assert (np.array_equal(values(pictures), body()), pictures[0].spacing) == (True, (2, 2))


def test_a_pair_is_one_file(body, tmp_path):
    nibabel.AnalyzeImage(body().T.astype("i2"), np.eye(4)).to_filename(tmp_path / "a.img")
    header, data = str(tmp_path / "a.hdr"), str(tmp_path / "a.img")
    assert (images.main_file(data), images.parts(header), inspect(data).frames) == (header, [header, data], 6)
    before = images.checksum(header)
    (tmp_path / "a.img").write_bytes(bytes(100))
    assert images.checksum(header) != before
    with pytest.raises(UnreadableError, match="cut short"):
        inspect(header)
    (tmp_path / "a.hdr").unlink()
    with pytest.raises(UnreadableError, match="no header"):
        inspect(data)


def test_a_header_cannot_lead_to_another_folder(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(range(16)))
    (tmp_path / "in").mkdir()
    for named in ("../secret", tmp_path / "secret"):
        (tmp_path / "in/a.mhd").write_text(
            f"NDims = 2\nDimSize = 4 4\nElementType = MET_UCHAR\nElementDataFile = {named}\n"
        )
        with pytest.raises(UnreadableError, match="beside it"):
            inspect(tmp_path / "in/a.mhd")


@pytest.mark.parametrize("order", "CF")
def test_npy(read, volumes, grey, body, tmp_path, order):
    path, colour = tmp_path / "a.npy", np.dstack([grey, ~grey, grey // 2])
    for pixels in (grey, grey / 255, grey[..., None], colour):
        np.save(path, np.asarray(pixels, order=order))
        assert [picture.digest for picture in read(path)] == [from_array(pixels).digest]
    for volume in (body(), body().transpose(1, 2, 0)):
        np.save(path, np.asarray(volume, order=order))
        assert np.array_equal(values(read(path)), body())
        assert (volumes(path)[0].shape, volumes(path)[0].spacing) == (volume.shape, None)
    np.save(path, np.array([[{}]], object))
    with pytest.raises(UnreadableError, match="pickled"):
        inspect(path)


@pytest.mark.parametrize(
    ("shape", "sizes", "plane"),
    [
        ((40, 64, 64), (1.2, 1, 1), "sagittal"),
        ((44, 64, 64), (1, 1, 1), "sagittal"),
        ((44, 60, 64), (1.1, 1, 1), "sagittal"),
        ((64, 24, 56), (1, 1, 1), "coronal"),
        ((64, 64, 90), (0.7, 0.7, 0.5), "axial"),
        ((64, 50, 90), (0.7, 0.7, 0.8), "axial"),
        ((46, 55, 46), (1, 1, 1), "axial"),
    ],
)
def test_slices_lie_as_they_were_acquired(shape, sizes, plane):
    image = nibabel.Nifti1Image(np.zeros(shape, "u1"), np.diag([*sizes, 1]))
    assert inspect(io.BytesIO(image.to_bytes())).metadata["plane"] == plane


def test_an_isotropic_stack_is_cut_as_it_is_stored_or_as_its_header_says():
    affine = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(np.zeros((60, 64, 44), "u1"), affine)
    assert inspect(io.BytesIO(image.to_bytes())).metadata["plane"] == "sagittal"
    image.header.set_dim_info(slice=0)
    assert inspect(io.BytesIO(image.to_bytes())).metadata["plane"] == "coronal"


def test_gzip_in_several_streams(read, body):
    whole = nibabel.Nifti1Image(body().T, np.diag([-1, -1, 1, 1])).to_bytes()
    file = io.BytesIO(gzip.compress(whole[:999]) + gzip.compress(whole[999:]) + bytes(9))
    assert np.array_equal(values(read(file, [5, 0])), body()[[5, 0]])


def test_tiff_stacks(read, volumes, body, tmp_path):
    path, sizes = (
        tmp_path / "a.tif",
        {"PhysicalSizeX": 250, "PhysicalSizeY": 250, "PhysicalSizeZ": 2, "PhysicalSizeZUnit": "mm"},
    )
    tifffile.imwrite(path, np.stack([body(), body()], 1), ome=True, metadata={"axes": "ZCYX", **sizes})
    assert read(path)[0].spacing == (0.25, 0.25)
    assert [(each.slices[:3], each.spacing) for each in volumes(path)] == [
        ((n, n + 2, n + 4), (2, 0.25, 0.25)) for n in (0, 1)
    ]
    tifffile.imwrite(path, body(), imagej=True, metadata={"axes": "TYX"})
    assert not volumes(path)
    for config, pixels in (("separate", body()), ("contig", body().transpose(1, 2, 0))):
        tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig=config)
        assert np.array_equal(values(read(path)), body())


def test_zip_files_are_read_in_place(read, dicom, grey, body, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_HELD_BYTES", 3000)
    nibabel.Nifti1Pair(body().T, np.diag([-1, -1, 1, 1])).to_filename(tmp_path / "a.img")
    with zipfile.ZipFile(tmp_path / "cd.zip", "w", zipfile.ZIP_DEFLATED) as container:
        container.writestr("DICOM\\IM1", dicom(grey).getvalue())
        container.writestr("../IM2", dicom(grey.astype("u2")).getvalue())
        container.mkdir("empty")
        for name in ("a.hdr", "a.img"):
            container.write(tmp_path / name, name)
    listed = images.members(tmp_path / "cd.zip")
    assert [each.path for each in listed] == [
        str(tmp_path / "cd.zip" / n) for n in ("DICOM/IM1", "IM2", "a.hdr", "a.img")
    ]
    assert {read(each.path)[0].digest for each in listed[:2]} == {from_array(grey).digest}
    assert np.array_equal(values(read(listed[3].path)), body())
    assert images.checksum(listed[2].path) == images.checksum(tmp_path / "a.hdr")
    assert (images.member(listed[0].path), images.exists(tmp_path / "cd.zip/IM3")) == (listed[0], False)
    with pytest.raises(UnreadableError, match="no such file"):
        inspect(tmp_path / "cd.zip/IM3")
    with zipfile.ZipFile(tmp_path / "cd.zip", "w") as container:
        container.writestr("DICOM/IM1", dicom(~grey).getvalue())
    assert images.member(listed[0].path).stamp != listed[0].stamp


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 2), ("_SMALL_ZIP", 1000), ("MAX_MEMBER_BYTES", 1000)])
def test_zip_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(files, limit, value)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as container:
        for name in "abc":
            container.writestr(name, bytes(1_000_000))
    with pytest.raises(UnreadableError, match="limit"):
        inspect(images.members(tmp_path / "a.zip")[0].path)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"MATLAB 5.0 MAT-file", "MATLAB"),
        (b"\x89HDF\r\n", "HDF5"),
        (b"CDF\x01", "MINC"),
        (b"Rar!\x1a", "RAR"),
        (gzip.compress(bytes(257) + b"ustar", mtime=0), "tar"),
        (bz2.compress(b"a"), "bzip2"),
        (pickle.dumps([1, 2, 3]), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_stays_unread_is_refused_by_its_name(start, name):
    with pytest.raises(UnreadableError, match=name):
        inspect(io.BytesIO(start))


def test_a_picture_one_pixel_high_is_refused_by_its_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 70_000_000, 1, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    with pytest.raises(UnreadableError, match="70,000,000 pixels is more than the limit"):
        inspect(io.BytesIO(png))


def test_reading_mutes_no_other_thread_and_leaves_nothing_behind(caplog):
    def speak(text):
        warnings.warn(text, stacklevel=1)
        logging.getLogger("pydicom").warning(text)

    with warnings.catch_warnings(record=True, action="always") as heard:
        before = list(warnings.filters)
        with quietly("image"):
            speak("secret")
            other = threading.Thread(target=speak, args=["other"])
            other.start()
            other.join()
        assert warnings.filters == before
    assert [str(warning.message) for warning in heard] == caplog.messages == ["other"]
