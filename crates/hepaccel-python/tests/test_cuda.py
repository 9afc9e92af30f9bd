"""CuPy and PyTorch arrays on a real GPU, against the CPU's bits."""

import gc
import importlib
import os

import numpy as np
import pytest
from hepaccel import GpuError, InputError, Lists, fit, hgcal, splines
from support import assert_same, on_host, python

pytestmark = pytest.mark.filterwarnings("ignore::hepaccel.DataWarning")


def lacking(reason):
    (pytest.fail if os.environ.get("HEPACCEL_REQUIRE_GPU") == "1" else pytest.skip)(
        reason
    )


@pytest.fixture(autouse=True)
def gpu():
    try:
        hgcal.Clusterer(device="cuda")
    except GpuError as error:
        lacking(str(error))


class Library:
    def __init__(self, name):
        try:
            self.xp = importlib.import_module(name)
        except ImportError:
            lacking(f"{name} is not installed")
        self.is_torch = name == "torch"

    def upload(self, array):
        return (
            self.xp.tensor(array, device="cuda")
            if self.is_torch
            else self.xp.asarray(array)
        )

    def holds(self, array):
        array = array.values if isinstance(array, Lists) else array
        return array.is_cuda if self.is_torch else isinstance(array, self.xp.ndarray)

    def side_stream(self):
        if self.is_torch:
            return self.xp.cuda.stream(self.xp.cuda.Stream())
        return self.xp.cuda.Stream(non_blocking=True)

    def stall(self):
        """Keeps the current stream busy for about 50 ms."""
        if self.is_torch:
            return self.xp.cuda._sleep(10**8)
        code = """extern "C" __global__ void spin() {
            for (long long start = clock64(); clock64() - start < 100000000;) {}
        }"""
        return self.xp.RawKernel(code, "spin")((1,), (1,), ())


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    return Library(request.param)


def test_device_arrays_give_the_cpus_bits(detector, detectors, library):
    on_gpu, event = detectors(detector.name, "cuda"), detector.events[0]
    wide = {
        n: c.astype("int64" if c.dtype.kind in "iu" else "float64")
        for n, c in event.items()
    }
    for host, rows in [
        (event, slice(None)),
        (wide, slice(None)),
        (event, slice(1, None)),
        (wide, slice(None, None, 2)),
        (event, slice(0)),
    ]:
        found = on_gpu.run(
            {name: library.upload(column)[rows] for name, column in host.items()}
        )
        expected = detector.run({name: column[rows] for name, column in host.items()})
        assert all(map(library.holds, found.values()))
        assert_same(found, expected)
        assert found.counts == expected.counts


def test_host_arrays_give_the_cpus_bits(detector, detectors):
    event = detector.events[0]
    assert_same(detectors(detector.name, "cuda").run(event), detector.run(event))


def test_input_is_read_after_its_stream_has_written_it(detector, detectors, library):
    on_gpu, event = detectors(detector.name, "cuda"), detector.events[0]
    ready = {name: library.upload(column) for name, column in event.items()}
    late = {
        name: library.upload(np.zeros_like(column)) for name, column in event.items()
    }
    on_gpu.run(ready)
    with library.side_stream():
        library.stall()
        for name, column in late.items():
            column[...] = ready[name]
        found = on_gpu.run(late)
    assert_same(found, detector.run(event))


def test_results_outlive_later_calls_and_their_engine(detectors, library):
    first, second = detectors("hgcal").events[:2]
    first = {name: column for name, column in first.items() if name != "detid"}
    settings = hgcal.Settings(report_members=True, report_links=True)
    engine = hgcal.Clusterer(settings, device="cuda")
    found = engine.run({name: library.upload(column) for name, column in first.items()})
    engine.run({name: library.upload(column) for name, column in second.items()})
    del engine
    gc.collect()
    for ours, expected in zip(
        found, hgcal.Clusterer(settings, device="cpu").run(first), strict=True
    ):
        assert_same(ours, expected)


def test_weights_stay_on_the_gpu(simulated, library):
    monolith = splines.Monolith.read(simulated / "splines/knots.csv")
    values = np.linspace(-1, 1, len(monolith.dials))
    for settings in (splines.Settings(), splines.Settings(per_dial=True)):
        engine = splines.Reweighter(monolith, settings, device="cuda")
        expected = splines.Reweighter(monolith, settings, device="cpu").run(values)
        on_device = library.upload(values)
        results = [
            engine.run(on_device),
            engine.run(values, like=on_device),
            engine.run(values),
        ]
        engine.run(0 * values)
        assert all(map(library.holds, results[:2]))
        for weights in results:
            np.testing.assert_array_equal(on_host(weights), expected)


def test_the_fit_gives_the_cpus_bits(likelihood, simulated, library):
    on_gpu = fit.Likelihood.read(simulated / "splines/fit.yaml", device="cuda")
    point = likelihood.centres + 0.1
    assert on_gpu(library.upload(point)) == likelihood(point)
    assert on_gpu.minimize().values.tobytes() == likelihood.minimize().values.tobytes()


def test_bad_device_columns_are_named(library):
    host = {"x": [0.0, 1.0], "y": [0.0, 0.0], "layer": [4, 4], "energy": [10.0, 2.0]}
    hits = {name: library.upload(np.array(column)) for name, column in host.items()}
    with pytest.raises(InputError, match="runs on the CPU"):
        hgcal.Clusterer(device="cpu").run(hits)
    for change, message in [
        ({"x": host["x"]}, "others on the host"),
        ({"detid": library.upload(np.array([1, -1]))}, r"detid\[1\] is -1"),
        ({"layer": library.upload(np.array([1.5, 1]))}, r"layer\[0\] is 1.5"),
        ({"y": library.upload(np.array([0, np.nan]))}, "y of hit 1"),
        ({"y": hits["y"][:1]}, "y has 1 rows"),
    ]:
        with pytest.raises(InputError, match=message):
            hgcal.Clusterer(device="cuda").run(hits | change)


def test_a_forked_child_is_told_that_the_gpu_is_lost():
    code = """if True:
        import os
        from hepaccel import GpuError, hgcal
        hits = {"x": [0], "y": [0], "layer": [0], "energy": [10]}
        engine = hgcal.Clusterer(device="cuda")
        engine.run(hits)
        if os.fork() == 0:
            try:
                engine.run(hits)
            except GpuError as error:
                print("forked" in str(error), hgcal.Clusterer().run(hits).clusters.energy, flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(code).communicate(timeout=60)[0] == "True [10.]\n"
