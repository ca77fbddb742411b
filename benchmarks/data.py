"""Where the evaluation images and their scoring rules are. They are not part of the project."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

SHARED = Path(os.environ.get("CBIR_SHARED", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"


def script(name: str) -> SimpleNamespace:
    """The functions of one of the scripts beside the images, such as `protocol`."""
    return SimpleNamespace(**runpy.run_path(str(SHARED / "bench" / f"{name}.py")))
