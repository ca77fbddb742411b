"""Where the public sets are. They are not part of the project: docs/reproducing.md says how to lay them out."""

import importlib
import os
from pathlib import Path
from types import ModuleType

SHARED = Path(os.environ.get("CBIR_SHARED", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"


def script(name: str) -> ModuleType:
    """Another module of this package, such as `protocol`."""
    return importlib.import_module(f"benchmarks.{name}")
