"""CMS HCAL: conditions tables, method-0 energies and trigger tables."""

import os
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import InputError, _native
from ._arrays import Array, library_of
from ._columns import Columns, by_event, warn, wrap
from ._engine import BaseSettings, EventEngine, EventId, StrPath
from ._tables import Table, convert, flatten, names_of, pick

__all__ = [
    "STATUSES",
    "Conditions",
    "LutSettings",
    "Reconstructor",
    "Settings",
    "read_table",
]

STATUSES: tuple[str, ...] = tuple(_native.hcal_statuses())
"""What each code of a column `status` stands for. Code 0 is "ok"."""

_IDS = {"raw_id": "uint32", "soi": "int32"}
_STATUS_WORDS = {"status": STATUSES}
_STEMS = ("adc", "capid")
_FEWEST_SAMPLES = 8
# One more than any digi has, so that a surplus sample is refused and not passed over.
_SAMPLES_SOUGHT = 11
_NO_SOI = 255


def _sample_columns(start: int, stop: int) -> dict[str, str]:
    return {
        f"{stem}{sample}": "uint8" for stem in _STEMS for sample in range(start, stop)
    }


@dataclass(frozen=True, kw_only=True)
class Settings(BaseSettings):
    """The options of method 0.

    Attributes:
        samples_to_add: The length of the energy window. None takes it from the RecoParams.
        window_shift: Where the window starts, in samples after the sample of interest.
        saturation_shift: The same for the three samples that measure SiPM saturation.
        effective_pedestals: Whether QIE11 channels subtract the effective pedestal.
        quality_mask: A hit is masked if its channel's quality word has any of these bits.
    """

    samples_to_add: int | None = None
    window_shift: int = 0
    saturation_shift: int = 0
    effective_pedestals: bool = True
    quality_mask: int = 0x23


@dataclass(frozen=True, kw_only=True)
class LutSettings(BaseSettings):
    """The options of the trigger's tables.

    Attributes:
        containment: The pulse-containment factor on the energy.
        one_sample_containment: The factor from one sample's charge to the pulse's.
        pedestal_widths: Entries are 0 up to this many widths above the pedestal.
        quality_mask: A channel whose quality word has any of these bits gets zeros.
        non_linear: The older scale, by the LUT metadata's nominal gain and granularity.
        fine_grain_bits: Whether the barrel's QIE11 entries carry flags in bits 12 to 15.
    """

    containment: float = 1.0
    one_sample_containment: float = 1.0
    pedestal_widths: float = 0.0
    quality_mask: int = 0x8000
    non_linear: bool = False
    fine_grain_bits: bool = True


def read_table(
    file: StrPath,
    kind: str,
    era: Literal["run1", "run3"],
    *,
    unit: Literal["ADC", "fC"] | None = None,
) -> Columns:
    """The barrel and endcap channels of a CMS conditions file.

    Args:
        file: The text, which may be gzipped.
        kind: What it holds, such as "gains", "pedestals" or "lut-corrs".
        era: The segmentation of its channels.
        unit: That of pedestals whose file states none.

    Returns:
        `dense_index`, `subdet` (1 is HB, 2 is HE), `ieta`, `iphi`, `depth`, `raw_id`, and
        the kind's values.
    """
    channels, values, warnings = _native.read_hcal_table(file, kind, era, unit)
    table = wrap([*channels, *values])
    table.warnings = warnings
    warn(warnings)
    return table


class Conditions:
    """The conditions of every run that a manifest covers.

    A file is read when a run first needs it, and uploaded once to each GPU. It pickles as
    the manifest's path.

    Args:
        manifest: YAML, JSON or TOML that says which file holds from which run on.
    """

    def __init__(self, manifest: StrPath) -> None:
        self._manifest = os.path.abspath(manifest)
        self._native = _native.HcalConditions(self._manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Conditions, (self._manifest,)

    def __repr__(self) -> str:
        return f"Conditions({self._manifest!r})"

    def trigger_tables(
        self, run: int, settings: LutSettings | None = None, *, device: str = "auto"
    ) -> Columns:
        """The trigger's linearisation table of each channel in a run.

        Returns:
            The channels as in `read_table`; `entries`, a list with one for each ADC code;
            and `status`, an index into `STATUSES`.
        """
        fields, gpu = (
            (settings or LutSettings())._complete(),
            _native.open_device(device),
        )
        arrays, warnings = self._native.trigger_tables(_checked(run), fields, gpu)
        tables = wrap(arrays)
        tables.warnings = warnings
        warn(warnings)
        return tables


class Reconstructor(EventEngine):
    """Gives each digi an energy and a time, by method 0.

    Args:
        conditions: Those of the runs to reconstruct.
        settings: By default CMSSW's.
        device: "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU.
    """

    _REQUIRED = _IDS | _sample_columns(0, _FEWEST_SAMPLES)
    _OPTIONAL = _sample_columns(_FEWEST_SAMPLES, _SAMPLES_SOUGHT)
    _WORDS = _STATUS_WORDS

    def __init__(
        self,
        conditions: Conditions,
        settings: Settings | None = None,
        *,
        device: str = "auto",
    ) -> None:
        super().__init__(device, conditions, settings)
        fields = (settings or Settings())._complete()
        self._native = _native.Reconstructor(conditions._native, fields, self._gpu)

    def run(self, digis: Table, run: int) -> Columns:
        """Reconstructs digis of any number of events, flat or jagged.

        Args:
            digis: `raw_id`; `soi`, the triggered sample or -1; and `adc` and `capid`, each
                with a row of 8 or 10 samples for every digi. The columns `adc0…` and
                `capid0…` may stand for those two, and are then copied.
            run: The run whose conditions apply.

        Returns:
            For each digi `energy` in GeV, `time` in ns, and `status`, an index into
            `STATUSES`. A digi that cannot be reconstructed has NaN, and its status says why.
        """
        if "adc" in names_of(digis):
            columns = pick(digis, _IDS | dict.fromkeys(_STEMS, "uint8"))
        else:
            columns = pick(digis, self._REQUIRED, self._OPTIONAL)
        flat, lengths = flatten(columns)
        hits = self._tell(self._run_flat(flat, run))
        return hits if lengths is None else by_event(hits, lengths)

    def _run_flat(self, digis: dict[str, Array], run: int) -> Columns:
        ids = {"raw_id": digis["raw_id"], "soi": _as_unsigned(digis["soi"])}
        columns = convert(ids, {"raw_id": "uint32", "soi": "uint8"})
        columns |= {stem: _frames(digis, stem) for stem in _STEMS}
        shapes = [tuple(columns[stem].shape) for stem in _STEMS]
        if len(shapes[0]) != 2 or shapes[0] != shapes[1]:
            raise InputError(
                f"adc and capid must both be (digis, samples), and are {shapes}"
            )
        wrapped, found = self._call(self._native, columns, shapes[0][1], _checked(run))
        hits = wrapped(found[0])
        hits.warnings = found[1]
        return hits

    def _process(self, event_id: EventId, event: Any) -> Columns:
        run, digis = event_id[0], wrap(event)
        if run is None:
            raise InputError("there is no column 'run' to choose the conditions")
        if len(digis["raw_id"]):
            hits = self._run_flat(digis, run)
        else:
            # The run of a file's blank event has no conditions.
            types = {"energy": "float32", "time": "float32", "status": "uint8"}
            hits = Columns((name, np.empty(0, dtype)) for name, dtype in types.items())
        rows = Columns({"raw_id": digis["raw_id"], **hits})
        rows.warnings = hits.warnings
        return rows


def _checked(run: int) -> int:
    if not 0 <= run < 2**32:
        raise InputError(f"a run number has at most 32 bits, and this is {run}")
    return run


def _as_unsigned(soi: Array) -> Array:
    library = library_of("soi", soi)
    soi = library.as_array("soi", soi)
    if not library.is_signed(soi):
        return soi
    return library.xp.where(soi == -1, _NO_SOI, library.convert("soi", soi, "int32"))


def _frames(digis: dict[str, Array], stem: str) -> Array:
    if stem in digis:
        return library_of(stem, digis[stem]).convert(stem, digis[stem], "uint8")
    types = _sample_columns(0, _SAMPLES_SOUGHT)
    present = [name for name in types if name.startswith(stem) and name in digis]
    wanted = {f"{stem}{sample}": "uint8" for sample in range(len(present))}
    samples = list(convert(pick(digis, wanted), wanted).values())
    libraries = {type(library_of(stem, sample)) for sample in samples}
    if len(libraries) > 1 or len({len(sample) for sample in samples}) > 1:
        raise InputError(f"the columns {stem}0… differ in length or in their library")
    return library_of(stem, samples[0]).side_by_side(samples)
