"""−ln L, and what stands on it."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from .. import InputError, _native
from .._arrays import HOST, Array, small_on_host
from .._columns import warn, wrap
from .._engine import Engine, StrPath
from ._model import Parameter, Sample, flat_counts, from_native, to_native
from ._results import Chains, Doubles, Evaluation, Histogram, Minimum
from ._settings import MinimizeSettings, SamplerSettings, Settings

Point: TypeAlias = Mapping[str, float] | Sequence[float] | Array
"""A value for every parameter; or for some by name, with the others at their centres."""

EventWeights: TypeAlias = Callable[[Doubles, int, int], Array]


class Likelihood(Engine):
    """−ln L of binned, reweighted events, with the prior penalty.

    It is a cost function for iminuit, which finds its names, limits and gradient:
    `Minuit(likelihood, likelihood.centres)`.

    Args:
        parameters: The parameters, in the order of a point's values.
        samples: The histograms and their data.
        settings: By default the Poisson likelihood ratio.
        event_weights: Gives a further weight for each event of an input, such as an
            oscillation probability. It gets the point, the sample's position and the
            input's, and may depend only on functional and oscillation parameters.
        device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU.

    Attributes:
        parameters: The parameters.
        names: Their names.
        settings: The settings.
    """

    errordef = 0.5
    """The rise of −ln L at one standard deviation."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        samples: Iterable[Sample],
        settings: Settings | None = None,
        event_weights: EventWeights | None = None,
        *,
        device: str = "auto",
    ) -> None:
        parameters, samples = list(parameters), list(samples)
        super().__init__(device)
        checked = to_native(parameters)
        built = _native.Likelihood.build(
            checked,
            [sample._arrays(checked) for sample in samples],
            (settings or Settings())._complete(),
            event_weights and partial(_call_back, event_weights),
            self._gpu,
        )
        self._adopt(
            *built, partial(Likelihood, parameters, samples, settings, event_weights)
        )

    @classmethod
    def read(
        cls, file: StrPath, *, fixed: Iterable[str] = (), device: str = "auto"
    ) -> Self:
        """The likelihood of a fit file, as `hepaccel fit` reads it.

        Args:
            file: The fit file. The likelihood pickles as its path.
            fixed: Further parameters to hold at their prior centres.
            device: "auto", "cpu", "cuda" or "cuda:N".
        """
        path, held = (
            os.path.abspath(file),
            [fixed] if isinstance(fixed, str) else list(fixed),
        )
        likelihood = cls.__new__(cls)
        Engine.__init__(likelihood, device)
        read = _native.Likelihood.read(path, held, likelihood._gpu)
        likelihood._adopt(*read, partial(Likelihood.read, path, fixed=held))
        return likelihood

    def _adopt(
        self,
        native: _native.Likelihood,
        warnings: list[str],
        source: Callable[..., "Likelihood"],
    ) -> None:
        self._native, self._source, self._checked = native, source, native.parameters()
        self._bins = {name: dict(axes) for name, axes in native.samples()}
        self.parameters = tuple(from_native(self._checked))
        self.names = tuple(parameter.name for parameter in self.parameters)
        self.settings = Settings(**native.settings())
        # iminuit reads this, and fixes a parameter whose limits are equal.
        self._parameters = {
            p.name: (p.centre,) * 2 if p.fixed else p.bounds for p in self.parameters
        }
        warn(warnings)

    def _recipe(self) -> Callable[..., Engine]:
        data, fingerprint = np.asarray(self._native.data()), self._native.fingerprint()
        return partial(_restore, self._source, data, fingerprint)

    @property
    def centres(self) -> Doubles:
        """The point at the prior centres."""
        return np.array([parameter.centre for parameter in self.parameters], "float64")

    @property
    def data(self) -> dict[str, Doubles]:
        """A read-only copy of each sample's counts. Assign to it to replace those named."""
        counts = np.asarray(self._native.data())
        counts.flags.writeable = False
        return self._by_sample(counts)

    @data.setter
    def data(self, counts: Mapping[str, Array]) -> None:
        if unknown := [name for name in counts if name not in self._bins]:
            raise InputError(
                f"there is no sample {unknown[0]!r} among {list(self._bins)}"
            )
        self._native.set_data(self._end_to_end({**self.data, **counts}))

    def __call__(self, *point: float | Point) -> float:
        """−ln L at a point, given whole or value by value. Bounds are not checked."""
        return self._native.total(self._point(_as_one(point)))

    def grad(self, *point: float | Point) -> Doubles:
        """The derivative of −ln L by each parameter; 0 for those that are fixed."""
        return self.value_and_grad(_as_one(point))[1]

    def value_and_grad(self, point: Point) -> tuple[float, Doubles]:
        """Both for the cost of the gradient, as `scipy.optimize.minimize(jac=True)` wants."""
        total, gradient = self._native.gradient(self._point(point))
        return total, np.asarray(gradient)

    def batch(self, points: Array) -> Doubles:
        """−ln L at each row of `points`. On a GPU it costs far less than a loop."""
        rows = small_on_host("points", points)
        if rows.shape[1:] != (len(self.names),):
            raise InputError(
                f"points must be (any, {len(self.names)}), and are {rows.shape}"
            )
        return np.asarray(self._native.totals(rows))

    def evaluate(self, point: Point | None = None) -> Evaluation:
        """−ln L in its parts; by default at the prior centres."""
        return self._evaluation(*self._native.evaluate(self._point(point)))

    def histograms(self, point: Point | None = None) -> dict[str, Histogram]:
        """Each sample's prediction; by default at the prior centres."""
        sums = zip(
            self._bins.items(), self._native.histograms(self._point(point)), strict=True
        )
        return {
            name: Histogram(
                {variable: np.array(edges) for variable, edges in axes.items()},
                *(
                    np.asarray(bins).reshape(self._shape(name), order="F")
                    for bins in both
                ),
            )
            for (name, axes), both in sums
        }

    def minimize(
        self, settings: MinimizeSettings | None = None, *, start: Point | None = None
    ) -> Minimum:
        """The nearest minimum within the bounds. A fit that fails has `problems`."""
        return self._minimize(settings, self._point(start), None)

    def scan(
        self,
        axes: Mapping[str, Sequence[float] | Array],
        *,
        at: Point | None = None,
        profile: bool | MinimizeSettings = False,
    ) -> Doubles:
        """−ln L on a grid.

        Args:
            axes: The values of each parameter that is scanned.
            at: The values of the others; by default their centres.
            profile: Whether, or how, to minimise the others at each point.

        Returns:
            An array with an axis for each of `axes`.
        """
        grid = [
            (self._checked.position(name), list(values))
            for name, values in axes.items()
        ]
        descent = MinimizeSettings() if profile is True else profile
        fields = descent._complete() if descent else None
        totals, are_valid = self._native.scan(grid, self._point(at), fields)
        if n_failed := np.count_nonzero(~np.asarray(are_valid)):
            warn([f"the profile did not converge at {n_failed} points"])
        return np.asarray(totals).reshape([len(values) for _, values in grid])

    def sample(
        self,
        n_draws: int,
        settings: SamplerSettings | None = None,
        *,
        start: Point | None = None,
        n_runs: int = 1,
    ) -> Chains:
        """Draws from the posterior. The same arguments give the same bits on every device.

        Args:
            n_draws: The draws of each chain, after its warm-up.
            settings: By default adaptive Metropolis.
            start: Where the search for the best fit starts; by default the prior centres.
            n_runs: Independent runs, whose seeds count up from that of the settings.
        """
        if n_draws < 1:
            raise InputError(f"n_draws must be at least 1, and is {n_draws}")
        runs = (settings or SamplerSettings())._runs(n_runs)
        return Chains.concatenate([self._sample(n_draws, run, start) for run in runs])

    def toy_data(
        self, toy: int, *, seed: int = 1, truth: Point | None = None
    ) -> dict[str, Doubles]:
        """Poisson counts around the prediction at `truth`, by default the prior centres."""
        return self._by_sample(_toy(self._expected(truth), seed, toy))

    def fit_toys(
        self,
        toys: Iterable[int],
        settings: MinimizeSettings | None = None,
        *,
        seed: int = 1,
        truth: Point | None = None,
    ) -> list[Minimum]:
        """The best fit, from `truth`, to the `toy_data` of each number, such as `range(1000)`.

        The priors are not thrown, and the likelihood keeps its own data.
        """
        expected, start = self._expected(truth), self._point(truth)
        return [
            self._minimize(settings, start, _toy(expected, seed, toy)) for toy in toys
        ]

    def _point(self, point: Point | None) -> Array:
        if point is None:
            return self.centres
        if not isinstance(point, np.ndarray) and isinstance(point, Mapping):
            point = self._checked.point(list(point.items()))
        values = small_on_host("point", point)
        if values.ndim > 1:
            raise InputError("a point has one dimension: `batch` takes many")
        return values if values.ndim else values.reshape(1)

    def _shape(self, sample: str) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self._bins[sample].values())

    def _by_sample(self, counts: Doubles) -> dict[str, Doubles]:
        shapes = {name: self._shape(name) for name in self._bins}
        parts = np.split(
            counts, np.cumsum([math.prod(shape) for shape in shapes.values()])
        )
        named = zip(shapes.items(), parts, strict=False)
        return {name: part.reshape(shape, order="F") for (name, shape), part in named}

    def _end_to_end(self, counts: Mapping[str, Array]) -> Doubles:
        return np.concatenate(
            [flat_counts(n, counts[n], self._shape(n)) for n in self._bins]
        )

    def _expected(self, truth: Point | None) -> Doubles:
        self._checked.check_bounds(self._point(truth))
        predicted = {name: bins.mc for name, bins in self.histograms(truth).items()}
        return self._end_to_end(predicted).clip(min=0)

    def _evaluation(
        self, statistic: float, prior: float, samples: list[float], *counts: int
    ) -> Evaluation:
        return Evaluation(
            statistic, prior, dict(zip(self._bins, samples, strict=True)), *counts
        )

    def _minimize(
        self, settings: MinimizeSettings | None, start: Array, data: Doubles | None
    ) -> Minimum:
        fields = (settings or MinimizeSettings())._complete()
        arrays, evaluation, edm, n_calls, problems = self._native.minimize(
            start, fields, data
        )
        found, n = wrap(arrays), len(self.names)
        return Minimum(
            self.names,
            found["values"],
            found["errors"],
            found["covariance"].reshape(n, n),
            found["at_limit"],
            self._evaluation(*evaluation),
            edm,
            n_calls,
            problems,
        )

    def _sample(
        self, n_draws: int, settings: SamplerSettings, start: Point | None
    ) -> Chains:
        draws = wrap(
            self._native.sample(self._point(start), settings._complete(), n_draws)
        )
        points = draws.pop("points").reshape(n_draws, -1, len(self.names)).T
        pairs = zip(self.parameters, points, strict=True)
        posterior = {
            parameter.name: values for parameter, values in pairs if not parameter.fixed
        }
        return Chains(
            posterior, **{n: c.reshape(n_draws, -1).T for n, c in draws.items()}
        )


def _as_one(point: tuple[Any, ...]) -> Point:
    return point[0] if len(point) == 1 else point


def _call_back(
    function: EventWeights, point: _native.Array, sample: int, input: int
) -> Array:
    weights = function(np.asarray(point), sample, input)
    return HOST.convert("event_weights", weights, "float64").ravel()


def _toy(expected: Doubles, seed: int, toy: int) -> Doubles:
    # Unlike Generator's, RandomState's draws stay the same from one NumPy to the next.
    random = np.random.RandomState(np.random.PCG64([seed, toy]))
    return random.poisson(expected).astype("float64")


def _restore(
    source: Callable[..., Likelihood], data: Doubles, fingerprint: int, *, device: str
) -> Likelihood:
    likelihood = source(device=device)
    if len(data) == likelihood._native.data().size:
        likelihood._native.set_data(data)
    if likelihood._native.fingerprint() != fingerprint:
        raise InputError(
            "the likelihood's files or arrays have changed since it was made"
        )
    return likelihood
