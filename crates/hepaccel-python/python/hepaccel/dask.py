"""The same work, over any Dask client. It needs `hepaccel[dask]`.

Each worker builds its own twin of the engine once, on a GPU of its own. A task only reads,
so it is safe to repeat, and results are merged in order: they equal one machine's exactly.
"""

import fcntl
import functools
import os
import pickle
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker

from . import InputError, _native
from ._columns import Columns
from ._engine import Engine, EventEngine, StrPath
from .files import _merge, _Part, _Result, _whole_files
from .fit import Chains, Likelihood, MinimizeSettings, Minimum, Point, SamplerSettings

__all__ = ["fit_toys", "map", "process", "sample"]

_E = TypeVar("_E", bound=Engine)
_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

# Tasks that are submitted and not yet merged. Their results wait in the workers' memory.
_AHEAD_PER_THREAD = 3
_LEAST_AHEAD = 32


def map(
    client: Client,
    function: Callable[[_E, _Item], _Value],
    engine: _E,
    items: Iterable[_Item],
    *,
    device: str | None = None,
) -> list[_Value]:
    """`[function(engine, item) for item in items]`, on the workers' twins of the engine.

    Args:
        client: A connection to any cluster.
        function: A task, which must be safe to repeat.
        engine: Any engine, or a likelihood.
        items: What differs between the tasks.
        device: The workers' device; by default the one that the engine was asked for.
    """
    with _twins(client, engine, device) as run:
        return list(run(function, items))


def process(
    client: Client,
    engine: EventEngine,
    files: StrPath | Iterable[StrPath],
    output: StrPath | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    events_per_task: int | None = None,
    device: str | None = None,
) -> Columns:
    """`hepaccel.files.process` on a cluster whose workers see the files at the same paths.

    Args:
        client: A connection to any cluster.
        engine: What to run.
        files: Names or patterns.
        output: The merged file, which this process writes.
        columns: The files' names for our columns, as {ours: theirs}.
        events_per_task: Splits files into ranges of so many events; by default none is split.
        device: The workers' device; by default the one that the engine was asked for.
    """
    parts = _whole_files(files, output, columns)
    blank = parts[0].blank(engine)
    with _twins(client, engine, device) as run:
        if events_per_task is not None:
            size = _at_least_one("events_per_task", events_per_task)
            counted = zip(parts, run(_count_events, parts), strict=True)
            parts = [
                replace(part, start=start, count=size)
                for part, n_events in counted
                for start in range(0, n_events, size)
            ]
        results = (event for events in run(_process_part, parts) for event in events)
        return _merge(engine, blank, results, output)


def sample(
    client: Client,
    likelihood: Likelihood,
    n_draws: int,
    settings: SamplerSettings | None = None,
    *,
    start: Point | None = None,
    n_runs: int,
    device: str | None = None,
) -> Chains:
    """`likelihood.sample`, with a task for each of the independent runs."""
    task = functools.partial(_sample_once, n_draws=n_draws, start=start)
    runs = (settings or SamplerSettings())._runs(n_runs)
    return Chains.concatenate(map(client, task, likelihood, runs, device=device))


def fit_toys(
    client: Client,
    likelihood: Likelihood,
    toys: Iterable[int],
    settings: MinimizeSettings | None = None,
    *,
    seed: int = 1,
    truth: Point | None = None,
    toys_per_task: int = 10,
    device: str | None = None,
) -> list[Minimum]:
    """`likelihood.fit_toys`, with `toys_per_task` of them in each task."""
    size, numbers = _at_least_one("toys_per_task", toys_per_task), list(toys)
    batches = [numbers[first : first + size] for first in range(0, len(numbers), size)]
    task = functools.partial(
        Likelihood.fit_toys, settings=settings, seed=seed, truth=truth
    )
    return [
        fit
        for fits in map(client, task, likelihood, batches, device=device)
        for fit in fits
    ]


def _at_least_one(name: str, value: int) -> int:
    if value < 1:
        raise InputError(f"{name} must be at least 1, and is {value}")
    return value


def _count_events(engine: EventEngine, part: _Part) -> int:
    return part.n_events(engine)


def _process_part(engine: EventEngine, part: _Part) -> list[_Result]:
    return list(part.results(engine))


def _sample_once(
    likelihood: Likelihood, settings: SamplerSettings, n_draws: int, start: Point | None
) -> Chains:
    return likelihood.sample(n_draws, settings, start=start)


@contextmanager
def _twins(
    client: Client, engine: Engine, device: str | None
) -> Iterator[Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]]:
    """Gives a function that maps tasks over items, in order, with the workers' engines."""
    name = f"hepaccel-{uuid.uuid4().hex}"
    pending: deque[Any] = deque()

    def run(function: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
        # As bytes, so that Dask does not take an item for a graph of tasks.
        tasks = (cloudpickle.dumps((function, item)) for item in items)
        while True:
            ahead = max(
                _LEAST_AHEAD, _AHEAD_PER_THREAD * sum(client.nthreads().values())
            )
            for task in islice(tasks, max(ahead - len(pending), 0)):
                key = f"hepaccel-{uuid.uuid4().hex}"
                pending.append(client.submit(_run_task, name, task, key=key))
            if not pending:
                return
            yield pending[0].result()
            pending.popleft().release()

    twin = _Twin(cloudpickle.dumps(engine._recipe()), device or engine._device_asked)
    client.register_plugin(twin, name=name)
    try:
        yield run
    finally:
        client.cancel(list(pending))
        client.unregister_worker_plugin(name)


class _Twin(WorkerPlugin):  # type: ignore[misc]
    """Holds a worker's engine. The scheduler gives it to workers that join later, too."""

    def __init__(self, recipe: bytes, device: str) -> None:
        self._recipe, self._device = recipe, device
        self._engine: Engine | None = None

    def setup(self, worker: object) -> None:
        self._lock = threading.Lock()

    def engine(self) -> Engine:
        with self._lock:
            if self._engine is None:
                self._engine = pickle.loads(self._recipe)(
                    device=_own_device(self._device)
                )
                self._recipe = b""
            return self._engine


def _run_task(name: str, task: bytes) -> Any:
    function, item = pickle.loads(task)
    return function(get_worker().plugins[name].engine(), item)


def _own_device(device: str) -> str:
    """Of several GPUs, the one that falls to this worker."""
    gpus = _native.open_devices(device)
    return f"cuda:{gpus[_seat() % len(gpus)]}" if len(gpus) > 1 else device


@functools.cache
def _seat() -> int:
    """The lowest number that none of this user's other workers on the machine has.

    It is a lock on that byte of a file, which the system lifts however the process ends.
    """
    path = os.path.join(tempfile.gettempdir(), f"hepaccel-workers-{os.getuid()}.lock")
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    for seat in count():
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, seat)
        except (BlockingIOError, PermissionError):
            continue
        break
    return seat
