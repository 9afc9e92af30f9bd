"""What a likelihood is built from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from .. import InputError, _native
from .._arrays import HOST, Array
from .._engine import StrPath
from .._tables import Table, names_of, on_host
from ..splines import Dial, Interpolation, Monolith

_MAPPINGS = ("correlations", "cuts")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a fit, with its prior.

    Attributes:
        name: What users call it.
        kind: A norm multiplies the weights of the events that pass its filters. Functional
            and oscillation parameters act only through a likelihood's `event_weights`.
        centre: The centre of its prior.
        sigma: The prior's width. A flat prior uses it only as a scale.
        bounds: The lowest and highest allowed values.
        fixed: It never leaves its centre.
        flat_prior: It adds nothing to the prior penalty.
        correlations: By the other parameter's name; that one must list this one too.
        samples: The handlers that it applies to, where `*` is any text; by default all.
        group: A free label.
        step_scale: Scales its part of a random-walk proposal.
        circular: A proposal that leaves this range comes back in at its other end.
        flip: Half of the proposals are mirrored about this value.
        modes: A norm's filter on the variable `mode`. An empty filter passes all.
        targets: Its filter on `target`.
        flavours: Its filter on `flavour`.
        flavours_unosc: Its filter on `flavour_unosc`.
        cuts: Its filter on other variables, each with ranges: low < value ≤ high.
        spline_name: What tables call a spline's dial; by default its name.
        interpolation: How a spline's responses are drawn.
        caps: (low, high), which clamp the weights of a spline's points.
    """

    name: str
    kind: Literal["norm", "spline", "functional", "oscillation"]
    centre: float
    sigma: float
    _: KW_ONLY
    bounds: tuple[float, float] = (-math.inf, math.inf)
    fixed: bool = False
    flat_prior: bool = False
    correlations: Mapping[str, float] = field(default_factory=dict)
    samples: Sequence[str] = ()
    group: str = ""
    step_scale: float = 1.0
    circular: tuple[float, float] | None = None
    flip: float | None = None
    modes: Sequence[int] = ()
    targets: Sequence[int] = ()
    flavours: Sequence[int] = ()
    flavours_unosc: Sequence[int] = ()
    cuts: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    spline_name: str | None = None
    interpolation: Interpolation = "TSpline3"
    caps: tuple[float, float] | None = None


def read_systematics(*files: StrPath) -> list[Parameter]:
    """The parameters of MaCh3's systematics YAML files."""
    return from_native(_native.Parameters.read(list(files)))


def dials(parameters: Iterable[Parameter]) -> list[Dial]:
    """The dials of the spline parameters, to build a monolith with."""
    return [Dial(**fields) for fields in to_native(parameters).dials()]


def to_native(parameters: Iterable[Parameter]) -> _native.Parameters:
    records = []
    for parameter in parameters:
        if isinstance(parameter.samples, str):
            raise InputError(f"samples of {parameter.name!r} must be a list of names")
        pairs = {name: list(getattr(parameter, name).items()) for name in _MAPPINGS}
        records.append(vars(parameter) | pairs)
    return _native.Parameters(records)


def from_native(parameters: _native.Parameters) -> list[Parameter]:
    records = parameters.records()
    for record in records:
        record.update({name: dict(record[name]) for name in _MAPPINGS})
    return [Parameter(**record) for record in records]


@dataclass(frozen=True, eq=False)
class Input:
    """Simulated events, such as those of one oscillation channel.

    Attributes:
        events: The variables that bins, cuts and norms name, on the host.
        splines: The events' responses, by row. A dial belongs to the parameter of its name.
        weight: Each event's weight before any parameter acts: a column's name, an array or
            one number.
    """

    events: Table
    splines: Monolith | None = None
    weight: str | float | Array = 1.0

    def _arrays(self, variables: Iterable[str]) -> dict[str, Any]:
        names = names_of(self.events)
        if not names:
            raise InputError("the events have no columns")
        weight = self.weight
        if isinstance(weight, str):
            weight = on_host(self.events, {weight: "float64"})[weight]
        elif np.ndim(weight) == 0:
            weight = np.full(len(self.events[names[0]]), weight)
        return {
            "variables": on_host(self.events, dict.fromkeys(variables, "float64")),
            **on_host({"weight": weight}, {"weight": "float64"}),
            "splines": self.splines._native if self.splines else None,
        }


@dataclass(frozen=True, eq=False)
class Sample:
    """A histogram of selected events, and the data that it is compared with.

    Attributes:
        name: What users call it.
        bins: Each axis's variable and edges. A bin holds low ≤ value < high.
        inputs: The simulated events.
        data: The observed counts, shaped as the axes are; by default Asimov data.
        cuts: Keeps the events with low ≤ variable < high.
        handler: What `Parameter.samples` is matched against; by default the name.
    """

    name: str
    bins: Mapping[str, Sequence[float] | Array]
    inputs: Input | Sequence[Input]
    data: Array | None = None
    _: KW_ONLY
    cuts: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    handler: str | None = None

    def _arrays(self, parameters: _native.Parameters) -> dict[str, Any]:
        handler = self.handler or self.name
        variables = [*self.bins, *self.cuts, *parameters.variables(handler)]
        inputs = [self.inputs] if isinstance(self.inputs, Input) else self.inputs
        shape = tuple(len(edges) - 1 for edges in self.bins.values())
        return {
            "name": self.name,
            "handler": handler,
            "bins": [(variable, list(edges)) for variable, edges in self.bins.items()],
            "cuts": list(self.cuts.items()),
            "inputs": [events._arrays(variables) for events in inputs],
            "data": None
            if self.data is None
            else flat_counts(self.name, self.data, shape),
        }


def flat_counts(sample: str, counts: Array, shape: tuple[int, ...]) -> Array:
    """A sample's counts in the library's order, in which the first axis runs fastest."""
    array = HOST.convert("data", counts, "float64")
    if array.shape != shape:
        raise InputError(
            f"the data of {sample!r} has shape {array.shape}, and its bins {shape}"
        )
    return array.ravel(order="F")
