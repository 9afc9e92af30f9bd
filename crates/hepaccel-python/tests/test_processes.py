"""Threads, signals and forks."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hepaccel import fit
from support import assert_same, python

PATIENCE = 60


def finish(process):
    try:
        return process.communicate(timeout=PATIENCE)[0]
    finally:
        process.kill()


def test_the_gil_is_released(likelihood):
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(None)

    # No thread gives up the GIL unless it lets go itself.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        settings = fit.SamplerSettings()._complete()
        before = len(ticks)
        likelihood._native.sample(likelihood.centres, settings, 10)
        assert len(ticks) > before
    finally:
        done.set()
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_share_an_engine(detectors):
    detector = detectors("hgcal")
    events = detector.events * 4
    with ThreadPoolExecutor(4) as pool:
        for found, event in zip(pool.map(detector.run, events), events, strict=True):
            assert_same(found, detector.run(event))


@pytest.mark.parametrize(
    "call",
    [
        "sample(10, fit.SamplerSettings(n_warmup=10**9))",
        "scan({'dial_0': grid, 'dial_1': grid}, profile=True)",
    ],
)
def test_ctrl_c_ends_a_long_call(simulated, call):
    code = f"""if True:
        import signal, sys
        from hepaccel import fit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        likelihood, grid = fit.Likelihood.read(sys.argv[1], device="cpu"), [0.5] * 2000
        before = likelihood.evaluate()
        try:
            print("started", flush=True)
            likelihood.{call}
        except KeyboardInterrupt:
            print(likelihood.evaluate() == before)
    """
    process = python(code, simulated / "splines/fit.yaml")
    assert process.stdout.readline() == "started\n"
    time.sleep(0.4)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "True\n"


def test_ctrl_c_ends_the_command(simulated, tmp_path):
    code = """if True:
        import signal
        from hepaccel.__main__ import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print("started", flush=True)
        main()
    """
    line = [
        "fit",
        "sample",
        simulated / "splines/fit.yaml",
        "-o",
        tmp_path / "chain.csv",
    ]
    process = python(code, *line, "--device=cpu", "--warmup=100000000")
    assert process.stdout.readline() == "started\n"
    time.sleep(0.4)
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    finish(process)
    assert process.returncode != 0


def test_forked_workers_compute(simulated):
    code = """if True:
        import multiprocessing, sys
        from hepaccel import files, hgcal
        engine = hgcal.Clusterer(device="cpu")
        def energy(_):
            return files.process(engine, sys.argv[1]).energy.tobytes()
        expected = energy(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(energy, range(4)) == [expected] * 4)
    """
    assert finish(python(code, simulated / "hgcal/hits.csv")) == "True\n"


def test_a_fork_during_a_call_gives_an_exception():
    code = """if True:
        import os, threading
        from hepaccel import fit
        inside, leave = threading.Event(), threading.Event()
        def weights(point, sample, input):
            if point[0] == 2:
                inside.set()
                leave.wait()
            return [1]
        samples = [fit.Sample("all", {"x": [0, 1]}, fit.Input({"x": [0.5]}))]
        parameters = [fit.Parameter("a", "functional", 1, 1)]
        likelihood = fit.Likelihood(parameters, samples, event_weights=weights, device="cpu")
        threading.Thread(target=likelihood, args=[2]).start()
        inside.wait()
        if os.fork() == 0:
            try:
                likelihood(1)
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        leave.set()
    """
    assert "when the process was forked" in finish(python(code))
