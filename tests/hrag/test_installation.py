"""Importing is light, and kernels are compiled once, also where the package cannot be written to."""

import doctest
import inspect
import os
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import cbir
import hrag


def run(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def test_importing_loads_nothing_heavy():
    assert run("import sys, hrag; print({'numba', 'numpy'} & set(sys.modules))") == "set()\n"


def test_the_version_is_that_of_the_distribution():
    assert hrag.__version__ == cbir.__version__


def test_every_public_function_names_its_parameters_and_has_an_example_that_runs():
    public = [getattr(hrag, name) for name in hrag.__all__ if name != "__version__"]
    methods = [
        method
        for each in (hrag.Tree, hrag.Regions)
        for name, method in inspect.getmembers(each, inspect.isroutine)
        if not name.startswith("_") and callable(method)
    ]
    for function in [*filter(inspect.isfunction, public), *methods]:
        assert "return" in typing.get_type_hints(function)
        assert all(f"{name}:" in function.__doc__ for name in inspect.signature(function).parameters if name != "self")
        names = vars(inspect.getmodule(function)).copy()
        example = doctest.DocTestParser().get_doctest(function.__doc__, names, function.__name__, None, 0)
        failed, tried = doctest.DocTestRunner().run(example)
        assert tried and not failed, function


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does a variable move the user's cache")
def test_an_installation_that_cannot_be_written_to_compiles_once(tmp_path):
    shutil.copytree(Path(hrag.__file__).parent, tmp_path / "hrag", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the way stops root too, which permissions would not.
    (tmp_path / "hrag" / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    code = "import numpy; from hrag.walks import depths, _inherit; depths(*numpy.zeros((2, 1), 'i4'))"
    code += "; print(len(_inherit.stats.cache_hits))"
    assert [run(code, cwd=tmp_path, env=environment) for _ in range(2)] == ["0\n", "1\n"]
    assert list((tmp_path / "cache").rglob("*.nbc"))


def test_the_merging_kernel_is_loaded_from_its_cache():
    code = "import hrag; hrag.build([[0, 1, 3]]); print(len(hrag.merging.loop._run.stats.cache_hits))"
    hrag.build([[0, 1, 3]])
    assert run("import hrag.merging.loop; " + code) == "1\n"
