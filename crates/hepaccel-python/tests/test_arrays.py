"""What goes in and comes out, on the host."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from hepaccel import InputError, Lists, hgcal
from support import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::hepaccel.DataWarning")

HITS = {"x": [0, 1], "y": [0, 0], "layer": [4, 4], "energy": [10, 2]}


def test_any_type_and_layout_gives_the_same_bits(detector):
    event = detector.events[0]
    expected = detector.run(event)
    for change in (
        lambda column: column.astype("float64"),
        lambda column: column.astype(column.dtype.newbyteorder()),
        lambda column: np.repeat(column, 2)[::2],
        lambda column: np.frombuffer(b"\0" + column.tobytes(), column.dtype, offset=1),
    ):
        assert_same(detector.run({n: change(c) for n, c in event.items()}), expected)


def test_tables_of_other_libraries(detectors):
    pandas, pyarrow, ak = map(pytest.importorskip, ("pandas", "pyarrow", "awkward"))
    detector = detectors("hgcal")
    event = detector.events[0]
    frame = pandas.DataFrame(event)
    for table in (frame, frame.to_records(), pyarrow.table(event), ak.zip(event)):
        assert_same(detector.run(table), detector.run(event))
    assert list(pandas.DataFrame(detector.run(event))) == list(detector.run(event))


def test_jagged_arrays_are_events(detector):
    ak = pytest.importorskip("awkward")
    first, second = detector.events[:2]
    events = [second, {name: column[:0] for name, column in first.items()}, first]
    lengths = [len(next(iter(event.values()))) for event in events]
    flat = {name: np.concatenate([event[name] for event in events]) for name in first}
    jagged = ak.unflatten(ak.zip(flat), lengths)
    found = detector.run(jagged[::-1])
    for entry, event in enumerate(reversed(events)):
        for name, column in detector.run(event).items():
            rows = column.to_awkward() if isinstance(column, Lists) else column
            assert found[name][entry].tolist() == rows.tolist()
    assert found.to_awkward().fields == list(found)
    assert all(len(column) == 0 for column in detector.run(jagged[:0]).values())


def test_jagged_columns_must_agree():
    ak = pytest.importorskip("awkward")
    engine = hgcal.Clusterer(device="cpu")
    jagged = {name: ak.Array([values, values]) for name, values in HITS.items()}
    for column, message in [
        ([[1], [1, 1, 1]], "differ in length"),
        ([[1, None], [1, 1]], "missing values"),
        ([[1, 1], None], "missing values"),
        ([1, 1], "a list of numbers"),
        ([[1, 1], [1, np.nan]], "entry 1: energy of hit 1"),
    ]:
        with pytest.raises(InputError, match=message):
            engine.run(jagged | {"energy": ak.Array(column)})


@pytest.mark.parametrize("is_jagged", [False, True])
def test_fitting_arrays_are_not_copied(detectors, is_jagged):
    ak = pytest.importorskip("awkward")
    engine, n = detectors("hcal").engine, 400_000
    frames = np.zeros((n, 8), "uint8")
    digis = {"raw_id": np.zeros(n, "uint32"), "soi": frames[:, 0].copy()}
    digis |= {"adc": frames, "capid": frames}
    if is_jagged:
        digis = {
            name: ak.unflatten(column, [n // 2] * 2) for name, column in digis.items()
        }
    engine.run(digis, 1)
    # NumPy reports its allocations here; the library's results are its own.
    tracemalloc.start()
    engine.run(digis, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n / 2


def test_results_outlive_their_engine_and_pickle():
    clusters = hgcal.Clusterer(hgcal.Settings(report_members=True), device="cpu").run(
        HITS
    )[0]
    gc.collect()
    clusters.energy[0] *= 2
    twin = pickle.loads(pickle.dumps(clusters))
    assert_same(twin, clusters)
    assert (twin.energy.tolist(), twin.counts) == ([24], {"below_cut": 0})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer": [4, 4.5]}, r"layer\[1\] is 4.5, which does not fit int32"),
        ({"layer": [4, np.nan]}, r"layer\[1\] is nan"),
        ({"detid": [1, -1]}, r"detid\[1\] is -1"),
        ({"detid": [2**32, 1]}, r"detid\[0\] is 4294967296"),
        ({"x": [0, 1e300]}, "x of hit 1 is inf"),
        ({"x": ["a", "b"]}, "not numbers"),
        ({"x": [0, None]}, "not numbers"),
        ({"x": [[0], [1, 2]]}, "not an array"),
        ({"x": [[0, 1]]}, "one dimension"),
        ({"x": np.ma.array([0, 1], mask=[0, 1])}, "missing values"),
        ({"y": [0]}, "y has 1 rows"),
        ({"time": [0, 0]}, "no time_error"),
    ],
)
def test_bad_columns_are_named(change, message):
    with pytest.raises(InputError, match=message):
        hgcal.Clusterer(device="cpu").run(HITS | change)


def test_a_missing_column_lists_the_closest():
    hits = {name.replace("energy", "enrgy"): column for name, column in HITS.items()}
    with pytest.raises(ValueError, match="no column 'energy'; closest: enrgy"):
        hgcal.Clusterer(device="cpu").run(hits)
    with pytest.raises(TypeError, match="named columns"):
        hgcal.Clusterer(device="cpu").run(np.zeros((3, 4)))
