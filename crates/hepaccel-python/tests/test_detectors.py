"""The detector engines against the command, and on files."""

import copy
import pickle

import numpy as np
import pytest
from hepaccel import DataWarning, InputError, Lists, files, hcal, hgcal, itk, strips
from support import assert_same, command, events_of, text_columns

pytestmark = pytest.mark.filterwarnings("ignore::hepaccel.DataWarning")


def assert_equals_text(found, text):
    """Every column of ours is the command's, to the last bit."""
    for name, column in found.items():
        if isinstance(column, Lists):
            assert [" ".join(map(str, row.tolist())) for row in column] == text[name]
        elif name == "status":
            assert [hcal.STATUSES[code] for code in column] == text[name]
        else:
            np.testing.assert_array_equal(
                column, np.array(text[name], column.dtype), name
            )


def test_files_give_what_the_command_gives(detector, tmp_path):
    expected = text_columns(command(*detector.line, detector.file).stdout)
    found = files.process(detector.engine, detector.file)
    assert len(found.event) > 100
    assert_equals_text(found, expected)
    files.process(detector.engine, detector.file, tmp_path / "out.csv")
    assert_equals_text(found, text_columns((tmp_path / "out.csv").read_text()))


def test_arrays_give_what_files_give(detector):
    whole = files.process(detector.engine, detector.file)
    for name, column in detector.run(detector.events[0]).items():
        expected = whole[name]
        if isinstance(column, Lists):
            column, expected = column.values, expected.values
        assert len(column) > 0
        np.testing.assert_array_equal(column, expected[: len(column)], name)


def test_engines_pickle(detector):
    event = detector.events[0]
    for twin in (
        pickle.loads(pickle.dumps(detector.engine)),
        copy.deepcopy(detector.engine),
    ):
        assert_same(detector.run(event, twin), detector.run(event))


def test_an_empty_event_has_typed_columns(detector):
    event = detector.events[0]
    empty, full = detector.run({name: [] for name in event}), detector.run(event)
    assert list(empty) == list(full)
    assert all(len(column) == 0 for column in empty.values())


def test_clue_by_hand():
    hits = {"x": [0, 1, 9], "y": [0, 0, 0], "layer": [4, 4, 4], "energy": [10, 2, 1]}
    settings = hgcal.Settings(report_members=True, report_links=True, report_sums=True)
    clusters, labels = hgcal.Clusterer(settings, device="cpu").run(hits)
    assert labels.rho.tolist() == [11, 7, 1]
    assert labels.cluster.tolist() == [0, 0, -1]
    assert labels.is_seed.tolist() == [True, False, False]
    assert labels.nearest_higher.tolist() == [-1, 0, -1]
    assert (clusters.energy.tolist(), clusters.members[-1].tolist()) == ([12], [0, 1])
    assert clusters.leading_hit.tolist() == [0]


def test_noise_follows_the_model():
    hits = {"x": [0], "y": [0], "layer": [0], "energy": [1], "sensor": [1]}
    mips = 0.00016020506 * 2400 / (3.43 * 0.76)
    assert hgcal.NoiseModel().levels(hits).sigma_noise[0] == pytest.approx(
        mips * 9.205e-3
    )
    levels = hgcal.NoiseModel(dedx_weights=[1000]).levels(hits)
    assert levels.sigma_noise[0] == pytest.approx(mips)


def test_hcal_takes_frames_and_says_what_became_of_each_digi(detectors):
    detector = detectors("hcal")
    event = detector.events[0]
    frames = {
        s: np.stack([event[f"{s}{n}"] for n in range(8)], 1) for s in ("adc", "capid")
    }
    digis = {"raw_id": event["raw_id"], "soi": event["soi"].astype("int8"), **frames}
    assert_same(detector.run(digis), detector.run(event))
    later = detector.engine.run(digis, 2)
    np.testing.assert_allclose(
        later.energy, 1.05 * detector.run(digis).energy, 1e-3, 1e-5
    )
    digis["soi"][7] = -1
    hits = detector.run(digis)
    assert hcal.STATUSES[hits.status[7]] == "no-sample-of-interest"
    assert np.isnan(hits.energy[7])
    with pytest.raises(InputError, match="adc and capid"):
        detector.run(digis | {"adc": frames["adc"].T})


def test_hcal_tables_are_the_commands(simulated):
    manifest, gains = (
        simulated / "hcal/manifest.yaml",
        next(simulated.glob("hcal/gains*")),
    )
    table = hcal.read_table(gains, "gains", "run3")
    assert set(table.pop("subdet").tolist()) == {1, 2}
    text = command("hcal", "table", gains, "--kind=gains", "--era=run3").stdout
    assert_equals_text(table, text_columns(text))
    tables = hcal.Conditions(manifest).trigger_tables(1, device="cpu")
    text = text_columns(
        command("hcal", "lut", "--conditions", manifest, "--run=1").stdout
    )
    listed = next(column for column in text.values() if " " in column[0])
    assert [int(word) for word in listed[-1].split()] == tables.entries[-1].tolist()


def test_raw_data_gives_the_clusters_of_its_digis(detectors, simulated):
    detector, raw = detectors("strips"), simulated / "strips/events.raw"
    assert_same(
        files.process(detector.engine, raw),
        files.process(detector.engine, detector.file),
    )
    event = pickle.loads(pickle.dumps(next(strips.read_raw(raw))))
    cabling = strips.Cabling.read(simulated / "strips/cabling.csv")
    digis = strips.Unpacker(cabling, device="cpu").run(event)
    assert_same(detector.run(digis), detector.run(event))


def test_what_strips_leave_out_is_told(detectors):
    engine = strips.Clusterizer(strips.Conditions.uniform([7], noise=2), device="cpu")
    with pytest.warns(
        DataWarning, match="1 × digis on modules without conditions"
    ) as caught:
        clusters = engine.run(
            {"det_id": [7, 7, 8], "strip": [3, 4, 3], "adc": [30, 10, 50]}
        )
    assert caught[0].filename == __file__
    assert (clusters.adcs[0].tolist(), clusters.barycenter.tolist()) == (
        [30, 10],
        [3.75],
    )
    with pytest.warns(DataWarning, match="FED"):
        detectors("strips").engine.run(strips.RawEvent(b""))


def test_trackml_files_keep_their_pixels_and_numbers(tmp_path):
    radii = {2: 32, 4: 72, 6: 116, 8: 172}
    rows = [f"{n},{r},{r * r / 1e4},{r / 10},8,{n}" for n, r in radii.items()] + [
        "9,260,0,26,13,2"
    ]
    for name in ("event000021000-hits.csv", "event000021001-hits.csv"):
        (tmp_path / name).write_text(
            "\n".join(["hit_id,x,y,z,volume_id,layer_id", *rows])
        )
    seeds = files.process(
        itk.Seeder(itk.trackml_layers(), device="cpu"), tmp_path / "event*"
    )
    assert seeds.event.tolist() == [21000, 21000, 21001, 21001]
    assert [ids.tolist() for ids in seeds.hit_ids] == [[2, 4, 6], [2, 4, 8]] * 2
    assert_equals_text(
        seeds,
        text_columns(
            command("itk", "seed", tmp_path / "event*", "--algorithm=triplets").stdout
        ),
    )
    assert seeds.counts["hits_outside_pixels"] == 2
    assert (8002, 8004) in itk.trackml_connections()


def test_layers_are_estimated_and_doubted(simulated):
    hits = events_of(simulated / "itk/hits.csv")[0]
    known = {layer.id: layer for layer in itk.read_layers(simulated / "itk/layers.csv")}
    barrel = next(layer for layer in itk.estimate_layers(hits) if layer.id == 80000)
    assert barrel.reference == pytest.approx(known[80000].reference, abs=1)
    with pytest.warns(DataWarning):
        itk.Seeder(known.values(), device="cpu").run(hits | {"x": hits["x"] * 10})
    with pytest.raises(InputError, match="TripletSettings"):
        itk.Seeder(known.values(), settings=itk.GbtsSettings())


def test_a_failed_run_leaves_the_output_as_it_was(tmp_path):
    hits, output = tmp_path / "hits.csv", tmp_path / "out.csv"
    hits.write_text("event,x,y,layer,E\n1,0,0,0,20\n2,0,0,0,1e30\n")
    output.write_text("old")
    engine = hgcal.Clusterer(device="cpu")
    with pytest.raises(InputError, match=r"hits.csv, event 2: energy"):
        files.process(engine, hits, output, columns={"energy": "E"})
    with pytest.raises(InputError, match="closest"):
        files.process(engine, hits, output)
    with pytest.raises(InputError, match="also an input"):
        files.process(engine, hits, hits)
    with pytest.raises(FileNotFoundError):
        files.process(engine, tmp_path / "absent*.csv", output)
    with pytest.raises(FileNotFoundError):
        files.read_table(tmp_path / "absent.csv", {"x": float})
    assert output.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hits.csv", "out.csv"]


def test_files_must_agree_in_their_columns(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,layer,energy\n0,0,0,20\n")
    (tmp_path / "b.csv").write_text("x,y,layer,energy,time,time_error\n0,0,0,20,1,1\n")
    with pytest.raises(InputError, match="differ in their columns"):
        files.process(hgcal.Clusterer(device="cpu"), tmp_path / "*.csv")
