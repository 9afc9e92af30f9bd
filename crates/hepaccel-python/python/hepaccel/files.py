"""Tables in CSV, Parquet and ROOT files, and engines taken through them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import InputError, _native
from ._arrays import Array
from ._columns import Columns, Lists, add_notes, concatenate, n_rows
from ._engine import EventEngine, EventId, StrPath

__all__ = ["column_names", "process", "read_table"]

_ALL = 2**63
_ID_NAMES = ("run", "event")

_Result = tuple[EventId, Columns]


def column_names(file: StrPath) -> list[str]:
    """The names of a table's columns. `file.root:name` picks one of several trees."""
    return _native.column_names(file)


def read_table(file: StrPath, columns: Mapping[str, DTypeLike]) -> Columns:
    """Reads columns of numbers as NumPy arrays. A jagged table's events come end to end.

    Args:
        file: CSV, Parquet or ROOT, which may be gzipped.
        columns: The type of each column wanted: bool, unsigned, or of 32 or 64 bits.
    """
    wanted = [(name, np.dtype(dtype).name) for name, dtype in columns.items()]
    return Columns(
        (name, np.asarray(a)) for name, a in _native.read_table(file, wanted)
    )


def process(
    engine: EventEngine,
    files: StrPath | Iterable[StrPath],
    output: StrPath | None = None,
    *,
    columns: Mapping[str, str] | None = None,
) -> Columns:
    """Runs an engine of `hcal`, `strips`, `hgcal` or `itk` on every event of some files.

    Args:
        engine: What to run.
        files: Names or patterns. The rows of each event must be consecutive.
        output: A `.csv`, `.csv.gz`, `.parquet` or `.root` file, which is written event by
            event and appears only if all succeed.
        columns: The files' names for our columns, as {ours: theirs}.

    Returns:
        All rows, after their `run` and `event`; with an output, only counts and warnings.
    """
    parts = _whole_files(files, output, columns)
    results = (result for part in parts for result in part.results(engine))
    return _merge(engine, parts[0].blank(engine), results, output)


@dataclass(frozen=True)
class _Part:
    """Consecutive events of one file."""

    file: str
    renames: list[str]
    number: int | None
    """The event number of a file that has none."""
    start: int = 0
    count: int = _ALL

    def n_events(self, engine: EventEngine) -> int:
        return engine._open(self.file, self.renames).skip(_ALL)

    def blank(self, engine: EventEngine) -> _Result:
        """No rows, in the columns that the results will have."""
        event_id, rows = self._run(
            engine, *engine._open(self.file, self.renames).blank()
        )
        return event_id, Columns(rows)

    def results(self, engine: EventEngine) -> Iterator[_Result]:
        reader = engine._open(self.file, self.renames)
        reader.skip(self.start)
        for _ in range(self.count):
            if (event := reader.read()) is None:
                return
            yield self._run(engine, *event)

    def _run(self, engine: EventEngine, event_id: EventId, event: Any) -> _Result:
        run, number = event_id
        try:
            rows = engine._process(event_id, event)
        except InputError as error:
            named = zip(_ID_NAMES, event_id, strict=True)
            place = "".join(f", {name} {n}" for name, n in named if n is not None)
            raise InputError(f"{self.file}{place}: {error}") from None
        return (run, self.number if number is None else number), rows


def _whole_files(
    files: StrPath | Iterable[StrPath],
    output: StrPath | None,
    columns: Mapping[str, str] | None,
) -> list[_Part]:
    names = [files] if isinstance(files, str | os.PathLike) else files
    paths = [path for name in names for path in _matching(os.path.abspath(name))]
    if not paths:
        raise InputError("no input file was named")
    target = "" if output is None else _split_tree(os.fspath(output))[0]
    if os.path.exists(target) and any(
        os.path.samefile(target, _split_tree(p)[0]) for p in paths
    ):
        raise InputError(f"the output {target} is also an input")
    renames = [f"{ours}={theirs}" for ours, theirs in (columns or {}).items()]
    parts = []
    for position, path in enumerate(paths):
        # As the command numbers them: TrackML's and ACTS's names have the event.
        in_name = re.match(r"event(\d{1,18})(?!\d)", os.path.basename(path))
        number = int(in_name[1]) if in_name else position
        parts.append(_Part(path, renames, number if len(paths) > 1 else None))
    return parts


def _split_tree(path: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.*\.root(?:\.gz)?)(:.*)", path, re.IGNORECASE)
    return (match[1], match[2]) if match else (path, "")


def _matching(name: str) -> list[str]:
    file, tree = _split_tree(name)
    found = [file] if os.path.exists(file) else sorted(glob.glob(file))
    if not found:
        raise FileNotFoundError(f"no file matches {file}")
    return [path + tree for path in found]


def _merge(
    engine: EventEngine,
    blank: _Result,
    results: Iterable[_Result],
    output: StrPath | None,
) -> Columns:
    """Takes the events' results in order, whoever computed them."""
    sink = _Memory() if output is None else _File(output, engine._WORDS)
    notes = Columns()
    with closing(sink):
        sink.add(*blank)
        for event_id, rows in results:
            if _names(event_id, rows) != _names(*blank):
                raise InputError(
                    f"the files differ in their columns: the first gives {_names(*blank)}, "
                    f"and another {_names(event_id, rows)}"
                )
            add_notes(notes, rows)
            sink.add(event_id, rows)
        notes.update(sink.finish())
    return engine._tell(notes)


def _names(event_id: EventId, rows: Columns) -> list[str]:
    return [*_ids(event_id), *rows]


def _ids(event_id: EventId) -> dict[str, int]:
    return {
        name: n for name, n in zip(_ID_NAMES, event_id, strict=True) if n is not None
    }


class _Memory:
    def __init__(self) -> None:
        self._events: list[Columns] = []

    def add(self, event_id: EventId, rows: Columns) -> None:
        ids = {
            name: np.full(n_rows(rows), n, "uint64")
            for name, n in _ids(event_id).items()
        }
        self._events.append(Columns(ids | rows))

    def finish(self) -> Columns:
        return concatenate(self._events)

    def close(self) -> None:
        self._events.clear()


class _File:
    def __init__(self, file: StrPath, words: Mapping[str, Sequence[str]]) -> None:
        self._writer, self._words = _native.TableWriter(file), words

    def add(self, event_id: EventId, rows: Columns) -> None:
        self._writer.write(event_id, [self._column(*column) for column in rows.items()])

    def _column(self, name: str, column: Array) -> tuple[Any, ...]:
        if isinstance(column, Lists):
            return name, column.values.dtype.name, column.values, column.offsets, None
        return name, column.dtype.name, column, None, self._words.get(name)

    def finish(self) -> Columns:
        self._writer.close(keep=True)
        return Columns()

    def close(self) -> None:
        self._writer.close(keep=False)
