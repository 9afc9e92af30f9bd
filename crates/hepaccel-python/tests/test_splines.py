import pickle

import numpy as np
import pytest
from hepaccel import DataWarning, InputError, splines
from support import command, text_columns

KNOTS = {
    "event": [0, 0, 0, 0, 0, 2, 2],
    "dial": ["MAQE"] * 3 + ["FSI"] * 4,
    "x": [-1, 0, 1, 0, 1, 0, 1],
    "y": [0.5, 1, 2, 1, 3, 1, 0.5],
}
DIALS = [splines.Dial("MAQE", centre=0), splines.Dial("FSI", "Linear")]


def reweighter(**settings):
    monolith = splines.Monolith(KNOTS, DIALS)
    return splines.Reweighter(monolith, splines.Settings(**settings), device="cpu")


def test_weights_by_hand():
    assert reweighter().run([1, 0.5]).tolist() == [4, 1, 0.75]
    assert reweighter().run({"FSI": 0.5}).tolist() == [2, 1, 0.75]
    assert reweighter(per_dial=True).run([1, 0.5]).tolist() == [
        [2, 2],
        [1, 1],
        [1, 0.75],
    ]
    assert pickle.loads(pickle.dumps(reweighter())).run([1, 0.5]).tolist() == [
        4,
        1,
        0.75,
    ]


def test_dials_are_found_by_name_or_position():
    assert [dial.name for dial in splines.Monolith(KNOTS).dials] == ["FSI", "MAQE"]
    with pytest.warns(DataWarning):
        monolith = splines.Monolith(
            KNOTS | {"dial": [0, 0, 0, 2, 2, 2, 2]}, "Linear", n_events=4
        )
    assert splines.Reweighter(monolith, device="cpu").run([0.5, 9, 0]).tolist() == [
        1.5,
        1,
        1,
        1,
    ]


def test_a_later_call_leaves_earlier_weights_alone():
    engine, values = reweighter(), np.linspace(0, 1, 9)
    for _ in range(2):
        kept = [engine.run([0, value]) for value in values]
        assert [weights[0] for weights in kept] == (1 + 2 * values).tolist()
        assert not any(weights.flags.writeable for weights in kept)
    del engine
    assert kept[0].tolist() == [1, 1, 1]


def test_a_loop_copies_no_weights():
    engine, addresses = reweighter(), set()
    for value in range(20):
        weights = engine.run([0, value])
        addresses.add(weights.ctypes.data)
    assert len(addresses) == 2


def test_files_give_what_the_command_gives(simulated):
    knots, systematics = (
        simulated / "splines/knots.csv",
        simulated / "splines/systematics.yaml",
    )
    line = [
        "splines",
        "reweight",
        knots,
        "--systematics",
        systematics,
        "--at=dial_1=0.7",
    ]
    expected = np.array(text_columns(command(*line).stdout)["weight"], "float32")
    monolith = splines.Monolith.read(knots, systematics)
    weights = splines.Reweighter(monolith, device="cpu").run({"dial_1": 0.7})
    assert weights.std() > 0
    np.testing.assert_array_equal(weights, expected)


def test_bad_values_are_named():
    for values, message in [
        ([1], "dial values"),
        ([1, np.nan], "FSI"),
        ({"MAQF": 1}, "MAQF"),
    ]:
        with pytest.raises(InputError, match=message):
            reweighter().run(values)
