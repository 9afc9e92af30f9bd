"""MaCh3's response splines: event weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from . import InputError, _native
from ._arrays import HOST, Array, library_of, small_on_host
from ._columns import warn
from ._engine import BaseSettings, Engine, StrPath
from ._tables import Table, on_host, pick

__all__ = ["Dial", "Interpolation", "Monolith", "Reweighter", "Settings"]

Interpolation: TypeAlias = Literal[
    "TSpline3", "Linear", "Monotonic", "Akima", "KochanekBartels", "LinearFunc"
]
"""How a curve is drawn through a response's points."""

_POINTS = {"event": "uint64", "x": "float64", "y": "float64"}


@dataclass(frozen=True, kw_only=True)
class Settings(BaseSettings):
    """How a `Reweighter` works.

    Attributes:
        per_dial: Gives each event a weight for every dial, in place of their product.
    """

    per_dial: bool = False


@dataclass(frozen=True)
class Dial:
    """A nuisance parameter that events respond to.

    Attributes:
        name: What users call it.
        interpolation: How its responses are drawn.
        spline_name: What tables call it; by default its name.
        caps: (low, high), which clamp every point's weight.
        centre: The centre of its prior: its value where it is not named.
    """

    name: str
    interpolation: Interpolation = "TSpline3"
    spline_name: str | None = None
    caps: tuple[float, float] | None = None
    centre: float | None = None


class Monolith:
    """Every response of a sample of events, packed. Each GPU gets one copy.

    Args:
        knots: A row for each point of each response, in any order: `event`, from 0; `dial`,
            a name or a position; the dial's value `x`; and the weight `y`.
        dials: The dials in order, or one interpolation for all that the table mentions.
        n_events: The number of events, if the table lacks the last ones.
    """

    def __init__(
        self,
        knots: Table,
        dials: Iterable[Dial] | Interpolation = "TSpline3",
        *,
        n_events: int | None = None,
    ) -> None:
        columns = on_host(knots, _POINTS)
        labels, columns["dial"] = _coded(pick(knots, {"dial": "uint32"})["dial"])
        declared, interpolation = None, "TSpline3"
        if isinstance(dials, str):
            interpolation = dials
        else:
            declared = [
                vars(d) | {"spline_name": d.spline_name or d.name} for d in dials
            ]
        self._native, warnings = _native.Monolith.from_knots(
            columns, labels, declared, interpolation, n_events
        )
        warn(warnings)

    @classmethod
    def read(
        cls,
        file: StrPath,
        *systematics: StrPath,
        interpolation: Interpolation | None = None,
        n_events: int | None = None,
    ) -> Self:
        """Reads whatever `hepaccel splines reweight` does.

        Args:
            file: A table of knots, a ROOT tree of graphs, or a saved or packed monolith.
            *systematics: MaCh3's YAML files, which declare the dials.
            interpolation: Without those, the type of every dial.
            n_events: The number of events, if a table lacks the last ones.
        """
        monolith = cls.__new__(cls)
        monolith._native, warnings = _native.Monolith.read(
            file, list(systematics), interpolation, n_events
        )
        warn(warnings)
        return monolith

    @property
    def n_events(self) -> int:
        """The number of events, with or without responses."""
        return self._native.n_events()

    @property
    def dials(self) -> list[Dial]:
        """The dials, in the order in which their values are given."""
        return [Dial(**fields) for fields in self._native.dials()]

    def __getstate__(self) -> bytes:
        return self._native.to_bytes()

    def __setstate__(self, packed: bytes) -> None:
        self._native = _native.Monolith.from_bytes(packed)

    def __repr__(self) -> str:
        return f"<hepaccel.splines.Monolith of {self.n_events} events, {len(self.dials)} dials>"


class Reweighter(Engine):
    """Evaluates a monolith at one set of dial values after another.

    Args:
        monolith: The responses.
        settings: By default, a product for each event.
        device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU.
    """

    def __init__(
        self,
        monolith: Monolith,
        settings: Settings | None = None,
        *,
        device: str = "auto",
    ) -> None:
        super().__init__(device, monolith, settings)
        settings = settings or Settings()
        self._monolith = monolith._native
        self._shape = (
            (monolith.n_events, len(monolith.dials)) if settings.per_dial else None
        )
        self._native = _native.Reweighter(
            self._monolith, settings._complete(), self._gpu
        )

    def run(
        self, values: Mapping[str, float] | Array, *, like: Array | None = None
    ) -> Array:
        """The weights at these dial values. Negative and non-finite ones are kept.

        Args:
            values: One for each dial; or some by name, and the others at their centres.
            like: A CuPy or PyTorch array, to get one of its kind. By default, `values`.

        Returns:
            A float32 for each event, or with `per_dial` a row. A NumPy result is read-only.
        """
        library = library_of("like", values if like is None else like)
        if isinstance(values, Mapping):
            values = self._monolith.point(list(values.items()))
        point = small_on_host("values", values)
        if point.ndim != 1:
            raise InputError(f"values must have one dimension, and has {point.ndim}")
        run = self._native.run if library is HOST else self._native.run_on_device
        weights = library.wrap(run(point), self._gpu)
        return weights.reshape(self._shape) if self._shape else weights


def _coded(dial: Any) -> tuple[list[str], Array]:
    """The distinct labels of a column as text, and each row's index among them."""
    if library_of("dial", dial) is not HOST:
        raise InputError("dial is on a GPU, but is needed on the host")
    labels, codes = np.unique(np.asarray(dial), return_inverse=True)
    texts = [x.decode() if isinstance(x, bytes) else str(x) for x in labels.tolist()]
    return texts, codes.astype("uint32")
