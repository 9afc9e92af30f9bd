"""The command's tables against uproot, pyarrow and pandas, in both directions.

HEPACCEL_COMMAND names the built command.
"""

import json
import os
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

KEYS = ["run", "event"]
CLUSTER = "strips cluster digis.csv --conditions conditions.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def run(folder):
    if "HEPACCEL_COMMAND" not in os.environ:
        pytest.skip("set HEPACCEL_COMMAND to the built command")
    command = [Path(os.environ["HEPACCEL_COMMAND"]).resolve(), "--device=cpu"]

    def run(line):
        done = subprocess.run(
            command + line.split(),
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    for component in ["strips", "hgcal", "hcal"]:
        place = "hcal" if component == "hcal" else "."
        run(f"simulate {component} -o {place} --events 3")
    return run


def by_event(frame):
    """An entry for each event, with a list in every column but the ids."""
    counts = frame.groupby("event", sort=False).size().to_numpy()
    lists = {name: ak.unflatten(frame[name].to_numpy(), counts) for name in frame}
    return {name: rows[:, 0] if name in KEYS else rows for name, rows in lists.items()}


def read_output(path):
    """The columns and the provenance."""
    if path.suffix == ".parquet":
        record = pq.read_metadata(path).metadata[b"hepaccel"]
        return ak.from_arrow(pq.read_table(path)), json.loads(record)
    with uproot.open(path) as file:
        return file["events"].arrays(), json.loads(file["hepaccel"])


@pytest.mark.parametrize("layout", ["", "--jagged"])
@pytest.mark.parametrize("name", ["clusters.root", "clusters.parquet"])
def test_peers_read_numbers_and_lists(run, folder, name, layout):
    run(f"{CLUSTER} -o clusters.csv.gz")
    run(f"{CLUSTER} -o {name} {layout}")
    expected = pd.read_csv(folder / "clusters.csv.gz")
    found, provenance = read_output(folder / name)
    assert "digis.csv" in json.dumps(provenance)
    assert len(found) == (3 if layout else len(expected))
    assert len(expected) > 1000

    adcs = found["adcs"]
    if layout and name.endswith(".root"):
        adcs = ak.unflatten(adcs, ak.flatten(found["adcs_size"]), axis=1)
    lists = [[int(adc) for adc in cell.split()] for cell in expected.pop("adcs")]
    assert (ak.flatten(adcs) if layout else adcs).tolist() == lists
    for column in expected:
        rows = ak.broadcast_arrays(found[column], found["det_id"])[0]
        values = ak.to_numpy(ak.ravel(rows))
        np.testing.assert_array_equal(values, expected[column].astype(values.dtype))
    assert ak.to_numpy(ak.ravel(found["det_id"])).dtype == np.uint32


@pytest.mark.parametrize("layout", ["", "--jagged"])
@pytest.mark.parametrize("name", ["hcal.root", "hcal.parquet"])
def test_peers_read_text(run, folder, name, layout):
    line = "hcal reco hcal/digis.csv --conditions hcal/manifest.yaml"
    run(f"{line} -o hcal.csv")
    run(f"{line} -o {name} {layout}")
    texts = read_output(folder / name)[0]["status"]
    expected = pd.read_csv(folder / "hcal.csv")["status"].tolist()
    assert (ak.flatten(texts) if layout else texts).tolist() == expected
    assert "ok" in expected


def write_tree(path, columns, compression):
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree(
            "run/hits", {name: values[:2] for name, values in columns.items()}
        )
        tree.extend({name: values[2:] for name, values in columns.items()})


def write_ntuple(path, columns):
    with uproot.recreate(path) as file:
        ntuple = file.mkrntuple(
            "hits", {name: values[:2] for name, values in columns.items()}
        )
        ntuple.extend({name: values[2:] for name, values in columns.items()})


def flat(frame):
    return {name: frame[name].to_numpy() for name in frame}


def reindexed(frame):
    return frame.set_axis(np.arange(len(frame)) ** 2)


WRITERS = {
    "index.csv": lambda frame, path: reindexed(frame).to_csv(path),
    "floats.csv.gz": lambda frame, path: frame.astype("f8").to_csv(path, sep=";"),
    "index.parquet": lambda frame, path: reindexed(frame).to_parquet(path),
    "groups.parquet": lambda frame, path: pq.write_table(
        pa.table(flat(frame)), path, row_group_size=5000, compression="zstd"
    ),
    "jagged.parquet": lambda frame, path: ak.to_parquet(
        ak.Array(by_event(frame)), path
    ),
    "flat.root": lambda frame, path: write_tree(path, flat(frame), uproot.ZLIB(1)),
    "jagged.root": lambda frame, path: write_tree(path, by_event(frame), uproot.LZ4(1)),
    "flat_ntuple.root": lambda frame, path: write_ntuple(path, flat(frame)),
    "jagged_ntuple.root": lambda frame, path: write_ntuple(path, by_event(frame)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_peers_files_give_the_clean_result(run, folder, name):
    hits = pd.read_csv(folder / "hits.csv")
    hits = hits.astype(dict.fromkeys(hits.select_dtypes("float"), "f4"))
    WRITERS[name](hits, folder / name)
    for events in ["", "--skip 1 --max-events 1"]:
        expected = run(f"hgcal cluster hits.csv {events}").splitlines()
        assert len(expected) > 1000
        is_same = run(f"hgcal cluster {name} {events}").splitlines() == expected
        assert is_same
