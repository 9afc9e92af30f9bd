"""A real cluster of worker processes, on this machine's loopback."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from hepaccel import DataWarning, InputError, files, fit, hgcal, strips
from support import assert_same, command

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("hepaccel.dask")

pytestmark = pytest.mark.filterwarnings("ignore::hepaccel.DataWarning")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "local_directory": tmp_path_factory.mktemp("workers"),
        "silence_logs": 50,
    }
    options |= {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False}}
    options |= {
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 2,
        "threads_per_worker": 2,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_ranges_merge_to_one_machines_result(client, detector):
    inputs = [detector.file] * 2
    found = dask.process(client, detector.engine, inputs, events_per_task=2)
    expected = files.process(detector.engine, inputs)
    assert_same(found, expected)
    assert found.counts == expected.counts


@pytest.mark.parametrize("extension", ["csv", "parquet", "root"])
def test_files_have_one_machines_bytes(
    client, detectors, simulated, tmp_path, extension
):
    engine, raw = detectors("strips").engine, simulated / "strips/events.raw"
    one, many = tmp_path / f"one.{extension}", tmp_path / f"many.{extension}"
    files.process(engine, [raw, raw], one)
    dask.process(client, engine, [raw, raw], many, events_per_task=1)
    assert one.stat().st_size > 1000
    assert many.read_bytes() == one.read_bytes()


def test_a_worker_is_killed_in_the_middle(client, tmp_path):
    command("simulate", "hgcal", "-o", tmp_path, "--events=8")
    hits, log = tmp_path / "hits.csv", tmp_path / "log"
    log.mkdir()
    ours = os.getpid()

    class Stalling(hgcal.Clusterer):
        """Notes who builds it. The first worker to reach event 5 waits there for its end."""

        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            with open(log / f"built-{os.getpid()}", "a") as file:
                file.write("+")

        def _process(self, event_id, event):
            if (
                event_id[1] == 5
                and os.getpid() != ours
                and not any(log.glob("stalled-*"))
            ):
                (log / f"stalled-{os.getpid()}").touch()
                time.sleep(120)
            return super()._process(event_id, event)

    workers, killed = set(client.run(os.getpid).values()), []

    def kill():
        for _ in range(1200):
            for mark in log.glob("stalled-*"):
                if (pid := int(mark.name.split("-")[1])) in workers:
                    os.kill(pid, signal.SIGKILL)
                    return killed.append(pid)
            time.sleep(0.05)

    killer = threading.Thread(target=kill)
    killer.start()
    dask.process(
        client, Stalling(device="cpu"), hits, tmp_path / "many.csv", events_per_task=1
    )
    killer.join()
    files.process(hgcal.Clusterer(device="cpu"), hits, tmp_path / "one.csv")
    assert len(killed) == 1
    assert (tmp_path / "many.csv").read_bytes() == (tmp_path / "one.csv").read_bytes()
    assert {mark.read_text() for mark in log.glob("built-*")} == {"+"}
    client.wait_for_workers(2)


def test_each_worker_has_one_engine_and_a_seat_of_its_own(client):
    def identify(engine, _):
        time.sleep(0.02)
        return os.getpid(), id(engine), dask._seat()

    client.wait_for_workers(2)
    seen = set(dask.map(client, identify, hgcal.Clusterer(device="cpu"), range(40)))
    assert (
        len(seen)
        == len({pid for pid, _, _ in seen})
        == len({seat for *_, seat in seen})
        == 2
    )
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [
        name for names in plugins.values() for name in names if "hepaccel" in name
    ]


def test_chains_and_toys_equal_one_machines(client, likelihood):
    likelihood.data = likelihood.toy_data(0)
    settings = fit.SamplerSettings(n_chains=4, n_warmup=50)
    found = dask.sample(client, likelihood, 20, settings, n_runs=3)
    assert_same(found.posterior, likelihood.sample(20, settings, n_runs=3).posterior)
    fits = dask.fit_toys(client, likelihood, range(5), seed=3, toys_per_task=2)
    expected = likelihood.fit_toys(range(5), seed=3)
    assert np.array_equal(
        [f.covariance for f in fits], [f.covariance for f in expected]
    )
    assert len({f.evaluation.total for f in fits}) == 5


def test_warnings_and_errors_reach_the_client(client, tmp_path):
    digis, output = tmp_path / "digis.csv", tmp_path / "clusters.csv"
    engine = strips.Clusterizer(strips.Conditions.uniform([7], noise=2), device="cpu")
    digis.write_text("event,det_id,strip,adc\n1,8,0,9\n2,8,0,9\n")
    with pytest.warns(DataWarning, match="2 × digis"):
        dask.process(client, engine, digis, events_per_task=1)
    digis.write_text("event,det_id,strip,adc\n1,7,0,9\n2,7,999,9\n")
    with pytest.raises(InputError, match="digis.csv, event 2"):
        dask.process(client, engine, digis, output, events_per_task=1)
    digis.write_text("event,det_id,strip,adc\n1,7,0,9\n2,7,1,9\n1,7,2,9\n")
    with pytest.raises(InputError, match="not together"):
        dask.process(client, engine, digis, output, events_per_task=1)
    assert not output.exists()
