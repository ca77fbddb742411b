"""Importing is light, and kernels are compiled once, also where the package cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hrag


def run(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def test_importing_loads_nothing_heavy():
    assert run("import sys, hrag; print({'numba', 'numpy'} & set(sys.modules))") == "set()\n"


def test_every_public_name_exists():
    assert all(getattr(hrag, name).__doc__ for name in hrag.__all__)


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does a variable move the user's cache")
def test_an_installation_that_cannot_be_written_to_compiles_once(tmp_path):
    shutil.copytree(Path(hrag.__file__).parent, tmp_path / "hrag", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the way stops root too, which permissions would not.
    (tmp_path / "hrag" / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    code = "import numpy; from hrag.walks import depths; depths(*numpy.zeros((2, 1), 'i4'))"
    code += "; print(len(depths.stats.cache_hits))"
    assert [run(code, cwd=tmp_path, env=environment) for _ in range(2)] == ["0\n", "1\n"]
    assert list((tmp_path / "cache").rglob("*.nbc"))


def test_the_merging_kernel_is_loaded_from_its_cache():
    code = "import hrag; hrag.build([[0, 1, 3]]); print(len(hrag.merging.loop._run.stats.cache_hits))"
    hrag.build([[0, 1, 3]])
    assert run("import hrag.merging.loop; " + code) == "1\n"
