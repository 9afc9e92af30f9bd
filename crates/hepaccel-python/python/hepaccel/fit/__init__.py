"""Binned likelihoods of reweighted events, with their best fits and posteriors."""

from ._likelihood import Likelihood, Point
from ._model import Input, Parameter, Sample, dials, read_systematics
from ._results import Chains, Evaluation, Histogram, Minimum
from ._settings import MinimizeSettings, SamplerSettings, Settings

__all__ = [
    "Chains",
    "Evaluation",
    "Histogram",
    "Input",
    "Likelihood",
    "MinimizeSettings",
    "Minimum",
    "Parameter",
    "Point",
    "Sample",
    "SamplerSettings",
    "Settings",
    "dials",
    "read_systematics",
]
