"""Five GPU components of particle physics, with the same bits on CPU and GPU.

The components are the modules `hcal`, `strips`, `hgcal`, `itk` and `splines`. `fit` stands
on the splines, `files` reads and processes tables, and `dask` spreads work over a cluster.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__

__all__ = [
    "Columns",
    "DataWarning",
    "Error",
    "GpuError",
    "InputError",
    "Lists",
    "__version__",
    "files",
    "fit",
    "hcal",
    "hgcal",
    "itk",
    "splines",
    "strips",
]


class Error(Exception):
    """The base of this package's exceptions."""


class InputError(Error, ValueError):
    """An array, a setting or the contents of a file cannot be used."""


class GpuError(Error, RuntimeError):
    """The GPU is missing, short of memory or has failed."""


class DataWarning(UserWarning):
    """Some of the input was left out, or something was assumed of it."""


if TYPE_CHECKING:
    from . import files, fit, hcal, hgcal, itk, splines, strips
    from ._columns import Columns, Lists
else:
    # The command starts without NumPy.
    def __getattr__(name):
        if name in ("Columns", "Lists"):
            return getattr(import_module("._columns", __name__), name)
        if name in __all__:
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
