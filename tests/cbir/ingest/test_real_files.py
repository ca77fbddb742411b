"""Everyday forms and odd DICOM files, through the whole product."""

import csv
import io

import numpy as np
from PIL import Image

from benchmarks import ordinary_files, protocol


def test_every_form_of_a_picture_finds_it_and_agrees_on_a_box(archive, data, tmp_path):
    folder = data / "radiographs"
    rows = protocol.spread(protocol.read(folder, "regions.csv"), 30)
    original, box = folder / rows[7]["path"], protocol.box_of(rows[7])
    ordinary_files.write_forms(original, tmp_path)
    archive.add([folder / row["path"] for row in rows])
    forms = sorted(tmp_path.iterdir())
    for form in forms:
        assert archive.search(form)[0].path == str(original), form.name
        hit = archive.search(form, k=1, box=box)[0]
        assert (hit.path, protocol.overlap(hit.box, box) > 0.8) == (str(original), True), form.name
    report = archive.add(tmp_path)
    assert (report.added, report.skipped, len(forms)) == (34, [], 34)


def test_every_decodable_dicom_file_is_stored_with_its_contrast(archive, data):
    report = archive.add(data / "dicom", exclude="*.csv")
    stored = {image.path: image for image in archive.images({"frame": 0})}
    with (data / "dicom/files.csv").open() as table:
        decodable = {
            str(data / "dicom" / row["path"])
            for row in csv.DictReader(table)
            if row["pydicom_3.0.2_with_codecs"] == "ok"
        }
    decodable -= {each.path for each in report.skipped if "DICOM SEG" in each.reason}
    assert decodable <= set(stored)
    assert all(len(each.reason.split()) > 2 for each in report.skipped)
    blank = [path for path in decodable if not np.ptp(Image.open(io.BytesIO(archive.preview(stored[path].id))))]
    assert blank == []
