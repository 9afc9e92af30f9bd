"""The settings of the likelihood, the minimiser and the samplers."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from .. import InputError
from .._engine import BaseSettings


@dataclass(frozen=True, kw_only=True)
class Settings(BaseSettings):
    """How a likelihood compares its prediction with the data.

    Attributes:
        statistic: The test statistic of each bin.
        update_w2: Whether squared weights are summed at every point, or only at the centres.
        negative_weights: Whether an event of negative weight is left out, as in MaCh3.
    """

    statistic: Literal[
        "Poisson", "Barlow-Beeston", "IceCube", "Pearson", "Dembinski-Abdelmotteleb"
    ] = "Poisson"
    update_w2: bool = False
    negative_weights: Literal["skip", "keep"] = "skip"


@dataclass(frozen=True, kw_only=True)
class MinimizeSettings(BaseSettings):
    """When the minimiser stops.

    Attributes:
        tolerance: A minimum is valid if −ln L is estimated to fall by less: Minuit's EDM.
        max_calls: The descent gives up after this many gradients.
    """

    tolerance: float = 1e-4
    max_calls: int = 100_000


@dataclass(frozen=True, kw_only=True)
class SamplerSettings(BaseSettings):
    """All that decides the chains, besides the likelihood and the start.

    None stands for the method's own default.

    Attributes:
        method: Adaptive Metropolis; the same with MaCh3's random walk alone; or NUTS.
        seed: The seed of every random number.
        n_chains: The chains of one run, which are tuned together.
        n_warmup: The steps in which they tune their moves, and give no draws.
        thin: One step in this many gives a draw.
        from_prior: Start from the prior's shape, and not from the best fit and its Hessian.
        step_scale: Multiplies the step size that tuning starts from.
        target_acceptance: The mean acceptance that tunes the step size.
        max_depth: A NUTS trajectory is doubled at most this often.
    """

    method: Literal["metropolis", "random-walk", "nuts"] = "metropolis"
    seed: int = 1
    n_chains: int | None = None
    n_warmup: int | None = None
    thin: int = 1
    from_prior: bool = False
    step_scale: float = 1.0
    target_acceptance: float | None = None
    max_depth: int = 10

    def _runs(self, n_runs: int) -> list[Self]:
        if n_runs < 1:
            raise InputError(f"n_runs must be at least 1, and is {n_runs}")
        return [replace(self, seed=(self.seed + run) % 2**64) for run in range(n_runs)]
