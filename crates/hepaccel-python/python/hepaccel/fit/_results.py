"""What a likelihood gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Evaluation:
    """−ln L at one point.

    Attributes:
        statistic: The test statistic, summed over all samples.
        prior: The prior penalty.
        samples: Each sample's part of the statistic.
        n_negative: The selected events of negative weight.
        n_non_finite: Those left out because their weight is infinite or NaN.
        n_low_mc: The bins that have data, but almost no prediction.
    """

    statistic: float
    prior: float
    samples: dict[str, float]
    n_negative: int
    n_non_finite: int
    n_low_mc: int

    @property
    def total(self) -> float:
        """The statistic plus the prior penalty."""
        return self.statistic + self.prior


@dataclass(frozen=True, eq=False)
class Histogram:
    """A sample's prediction. The arrays have an axis for each variable.

    Attributes:
        edges: Each axis's variable and edges.
        mc: The sum of the weights.
        w2: The sum of their squares, as the statistic uses it.
    """

    edges: dict[str, Doubles]
    mc: Doubles
    w2: Doubles


@dataclass(frozen=True, eq=False)
class Minimum:
    """A best fit. The arrays have an entry for every parameter.

    Attributes:
        names: The parameters.
        values: The point.
        errors: The roots of the covariance's diagonal; 0 for a fixed parameter.
        covariance: The inverse Hessian.
        at_limit: Whether a bound is within half an error, which makes the error doubtful.
        evaluation: −ln L there.
        edm: How far −ln L is estimated to fall still.
        n_calls: The gradients that were evaluated.
        problems: Why the minimum is not valid.
    """

    names: tuple[str, ...]
    values: Doubles
    errors: Doubles
    covariance: Doubles
    at_limit: NDArray[np.bool_]
    evaluation: Evaluation
    edm: float
    n_calls: int
    problems: list[str]

    @property
    def is_valid(self) -> bool:
        """Whether the descent converged, at a positive definite Hessian."""
        return not self.problems


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws from the posterior. Each array has the shape (chain, draw).

    Attributes:
        posterior: The values of each free parameter.
        total: −ln L, prior included.
        acceptance: The probability with which the step was accepted.
        n_divergences: The NUTS trajectories that diverged since the chain's last draw.
    """

    posterior: dict[str, Doubles]
    total: Doubles
    acceptance: Doubles
    n_divergences: NDArray[np.uint64]

    @classmethod
    def concatenate(cls, runs: Sequence[Self]) -> Self:
        """All the chains of some runs of one length."""
        if len(runs) == 1:
            return runs[0]
        names = runs[0].posterior
        return cls(
            {
                name: np.concatenate([run.posterior[name] for run in runs])
                for name in names
            },
            np.concatenate([run.total for run in runs]),
            np.concatenate([run.acceptance for run in runs]),
            np.concatenate([run.n_divergences for run in runs]),
        )

    def to_arviz(self) -> Any:
        """The chains as ArviZ's `InferenceData` or, from its version 1 on, `DataTree`."""
        import arviz

        statistics = {
            "lp": -self.total,
            "acceptance_rate": self.acceptance,
            "diverging": self.n_divergences > 0,
        }
        groups = {"posterior": self.posterior, "sample_stats": statistics}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups)
        return arviz.from_dict(groups)
