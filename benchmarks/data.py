"""Where the public sets are. They are not part of the project: docs/reproducing.md says how to lay them out."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("CBIR_SHARED", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"
