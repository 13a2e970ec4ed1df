"""Loading Triton safely in a process that has a window."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def import_triton_apart() -> None:
    """torch's optimizers import Triton. On Linux that crashes if Mesa has loaded its own LLVM to draw the window."""
    if sys.platform == "linux" and find_spec("triton"):
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
        try:
            import_module("triton")
        finally:
            sys.setdlopenflags(flags)
