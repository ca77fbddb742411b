"""Write the backup on which upgrades are tested. It must be run by the released code, from a checkout of that commit.

PYTHONPATH=RELEASED python scripts/write_released_archive.py tests/cbir/upgrading/format-1.zip

The zip holds `backup.zip`, the drawn `scans` that were added, and `searches.json`: what that release found.
"""

import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np

import cbir

phantoms = SimpleNamespace(**runpy.run_path(str(Path(cbir.__file__).parents[1] / "tests" / "phantoms.py")))
OWN_WORK = """
MATCH (i:Image) SET i.reader = 'A' WITH i
MATCH (r:Region {id: i.id + ':3'}) SET r.finding = 'nodule'
CREATE (:Note {text: 'Größe?', written: date('2024-02-29'), sizes: [1.5, 2.5]})-[:ABOUT {sure: true}]->(r)
"""
SEARCHES = [{}, {"method": "pattern"}, {"method": "subtree"}, {"box": (100, 40, 200, 140)}]


def write_scans(folder: Path) -> None:
    pictures = [phantoms.write_png(folder / f"{kind}{n}.png", kind, n) for kind in ("bone", "head") for n in (0, 1)]
    rows = (f"{path.name},{path.stem[:-1]},case-{n},{40 + n}\n" for n, path in enumerate(pictures))
    (folder / "labels.csv").write_text("path,label,group,age\n" + "".join(rows))
    slices = np.stack([phantoms.draw("chest", n)[0][::4, ::4] for n in range(4)])
    ct = {"PixelSpacing": [3, 3], "RescaleSlope": 8, "RescaleIntercept": -1000, "WindowCenter": 0, "WindowWidth": 1500}
    for n, pixels in enumerate(slices):
        place = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "ImagePositionPatient": [0, 0, 5 * n]}
        who = {"PatientID": "MRN-1", "PatientName": "Doe^Jane", "StudyInstanceUID": "1.1", "SeriesInstanceUID": "1.1.1"}
        phantoms.write_dicom(folder / "series" / f"{n}.dcm", pixels, **ct, **place, **who)
    place = {"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0], "ImagePositionPatient": [0, 0, 0]}
    phantoms.write_dicom(
        folder / "prone.dcm", phantoms.draw("head", 5)[0][::-3, ::-3], PatientID="MRN-2", **ct, **place
    )
    volumes = {
        "ct": (8 * slices.T.astype("i2") - 1000, np.diag([-3, -3, 5, 1])),
        "mask": ((slices.T[..., :2] > 200).astype("u1"), np.diag([-3, -3, 5, 1])),
        "sagittal": (np.repeat(slices[:, ::4, ::4], 2, 0)[:6].T, np.eye(4)[[2, 0, 1, 3]]),
    }
    for name, (voxels, affine) in volumes.items():
        nibabel.Nifti1Image(voxels, affine).to_filename(folder / f"{name}.nii.gz")


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="cbir-") as scratch:
        bundle, location = Path(scratch, "bundle"), Path(scratch, "archive")
        scans = bundle / "scans"
        write_scans(scans)
        with cbir.open(location, cbir.Settings(regions=24)) as archive:
            archive.add(scans, labels=scans / "labels.csv")
            archive.cypher(OWN_WORK, write=True)
            archive.link(2)
            among = {"label": ["bone", "head"]}
            found = [
                [how, [[hit.id, hit.score] for hit in archive.search(scans / "head0.png", where=among, **how)]]
                for how in SEARCHES
            ]
        (bundle / "searches.json").write_text(json.dumps(found))
        cbir.backup(location, bundle / "backup.zip")
        shutil.make_archive(str(target.with_suffix("")), "zip", bundle)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
