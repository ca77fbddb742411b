"""After the groups, real work compiles nothing more."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher
from PIL import Image, ImageOps

import cbir
import hrag
from benchmarks import audit
from benchmarks.memory import HeldPool
from cbir import compiling, outlining
from cbir.analysis import Extraction
from cbir.methods import registry, subtree
from cbir.methods.contract import Example, Mark
from cbir.settings import Settings
from tests import phantoms


def kernels():
    names = [each.name for top in (cbir, hrag) for each in pkgutil.walk_packages(top.__path__, f"{top.__name__}.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    return [each for module in modules for each in list(vars(module).values()) if isinstance(each, Dispatcher)]


def loaded():
    """Each form of a kernel that Python has called."""
    return {f"{each.py_func.__module__}.{each.__name__}{form}" for each in kernels() for form in each.signatures}


def untouched():
    """The modules of whose kernels none was called. The parts of the merging loop are only ever inlined."""
    called = {each.py_func.__module__ for each in kernels() if each.signatures}
    return {name for each in kernels() if (name := each.py_func.__module__) not in called and ".merging." not in name}


def work():
    settings = Settings()
    greys = [phantoms.draw("chest", number)[0][:256, :256] for number in range(2)]
    pictures = [Extraction(None, settings, grey=grey) for grey in greys]
    for method in registry.METHODS:
        if method.query != "volume" and method.name != "structures":
            query = Example(pictures[0], Mark((0.3, 0.3, 0.5, 0.6)) if method.query == "mark" else None)
            comparison = registry.choose(method.name, method.query, settings)
            comparison.rank([query], [], HeldPool(pictures))
            comparison.explain(query, Example(pictures[1], query.mark))

    voxels = np.stack([greys[0][::4, ::4]] * 6).T
    regions = hrag.Regions.from_bytes(hrag.anatomy(voxels, spacing=(1, 1, 3)).to_bytes())
    subtree.describe(voxels, regions)
    hrag.region_at(regions, voxels, (20, 20, 3))
    hrag.draw_scales(hrag.build(greys[0][:40, :50], "blobworld"))
    hrag.build(greys[0][:40, :50].T).strongest(9)[0].neighbor_pairs()
    outlining.carry(outlining.Scan(voxels, (1, 1, 3)), 2, 3, voxels[..., 3] > voxels.mean())
    picture = Image.fromarray(greys[0])
    assert audit.groups([audit.describe(each) for each in (picture, ImageOps.mirror(picture))])


def report():
    for name in compiling.GROUPS:
        compiling.compile_group(name)
    before = loaded()
    work()
    print(len(before) > 30, *loaded() - before, *untouched())


def test_real_work_needs_no_kernel_that_the_groups_leave_out():
    command = [sys.executable, "-c", "from tests.cbir.test_compiling import report; report()"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr
