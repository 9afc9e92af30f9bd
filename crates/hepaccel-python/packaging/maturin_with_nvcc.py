"""maturin's build back end, pointed at the nvcc among the build requirements."""

import os
import sys
from importlib.metadata import distribution

import maturin

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
if sys.platform == "linux" and "NVCC" not in os.environ:
    nvcc = distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc")
    os.environ["NVCC"] = str(nvcc)


def __getattr__(hook: str) -> object:
    return getattr(maturin, hook)
