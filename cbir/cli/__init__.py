"""The `cbir` command: a thin shell over `Archive`. Nothing heavy is imported until a command runs."""

import gc
import os
import sys

import lazy_loader

from cbir.cli import standby

__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"commands": ["cbir"]})


def main() -> None:
    gc.set_threshold(50_000, 20, 20)  # Most of a command's time goes to importing libraries.
    name, on_standby = "".join(sys.argv[1:2]), standby.is_wanted()
    if name == "search":
        # One search's products are too small to pay for starting threads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if on_standby and (code := standby.run(sys.argv[1:])) is not None:
            sys.exit(code)
    elif name == "stop" and on_standby:
        standby.stop()
    from cbir.cli import commands  # Only now, since a search on the standby needs none of them.

    try:
        commands.run()
    finally:
        if name == "search" and on_standby and "cbir.search.engine" in sys.modules:
            standby.start()
        # This spares the interpreter a last walk over all that was imported. PyTorch's libraries would report leaks.
        if "torch" not in sys.modules:
            gc.freeze()
