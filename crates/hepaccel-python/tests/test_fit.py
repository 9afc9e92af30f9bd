import json
import pickle
import shutil

import numpy as np
import pytest
from hepaccel import InputError, fit, splines
from support import command

EVENTS = {
    "energy": [0.5, 0.5, 1.5, 1.5],
    "angle": [0.5, 2.5, 1.5, 1.5],
    "mode": [0, 0, 1, 1],
}
BINS = {"energy": [0, 1, 2], "angle": [0, 1, 2, 3]}


def counting(data=30, **fields):
    """One bin that expects 20 × norm."""
    norm = fit.Parameter(
        "norm", "norm", 1, 0.5, **{"bounds": (0.01, 5), "flat_prior": True} | fields
    )
    sample = fit.Sample("all", {"energy": [0, 2]}, fit.Input(EVENTS, weight=5), [data])
    return fit.Likelihood([norm], [sample], device="cpu")


def test_poisson_by_hand():
    likelihood = counting()
    assert (
        likelihood([1])
        == likelihood(1)
        == pytest.approx(20 - 30 + 30 * np.log(30 / 20))
    )
    assert likelihood.grad([1]) == pytest.approx([20 - 30])
    best = likelihood.minimize()
    assert best.is_valid
    assert best.values == pytest.approx([1.5], abs=0.01)
    assert best.errors == pytest.approx([30**0.5 / 20], rel=0.02)
    grid = np.linspace(1, 2, 5)
    assert likelihood.scan({"norm": grid}).tolist() == [likelihood([x]) for x in grid]
    assert likelihood.batch(grid[:, None]).tolist() == [likelihood([x]) for x in grid]


def test_histograms_and_data_have_an_axis_for_each_variable():
    parameters = [
        fit.Parameter("late", "norm", 1, 0.1, modes=[1], bounds=(0, 9)),
        fit.Parameter("dial", "spline", 0, 1, interpolation="Linear"),
    ]
    knots = {"event": [1, 1], "dial": ["dial"] * 2, "x": [0, 1], "y": [1, 5]}
    events = fit.Input(
        EVENTS, splines.Monolith(knots, fit.dials(parameters), n_events=4)
    )
    data = np.array([[1, 0, 3], [0, 4, 0]])
    likelihood = fit.Likelihood(
        parameters, [fit.Sample("all", BINS, events, data)], device="cpu"
    )
    point = {"late": 2, "dial": 0.5}
    assert likelihood.histograms(point)["all"].mc.tolist() == data.tolist()
    assert likelihood.data["all"].tolist() == data.tolist()
    assert likelihood.evaluate(point).statistic == pytest.approx(0, abs=1e-9)
    assert likelihood.evaluate(point).prior == pytest.approx(50.125)
    with pytest.raises(InputError, match="shape"):
        likelihood.data = {"all": data.T}


def test_a_fit_file_gives_what_the_command_gives(likelihood, simulated, tmp_path):
    folder, output = simulated / "splines", tmp_path / "at.json"
    command("fit", "evaluate", folder / "fit.yaml", "--at=dial_0=0.4", "-o", output)
    expected, found = (
        json.loads(output.read_text()),
        likelihood.evaluate({"dial_0": 0.4}),
    )
    assert (found.statistic, found.prior) == (expected["statistic"], expected["prior"])
    read = fit.read_systematics(folder / "systematics.yaml", folder / "norms.yaml")
    assert tuple(read) == likelihood.parameters
    assert read[-1].correlations == {"norm_elastic": 0.3}


def test_iminuit_takes_it_as_it_is(simulated):
    iminuit = pytest.importorskip("iminuit")
    likelihood = fit.Likelihood.read(
        simulated / "splines/fit.yaml", fixed=["dial_1"], device="cpu"
    )
    minuit, ours = iminuit.Minuit(likelihood, likelihood.centres), likelihood.minimize()
    assert minuit.migrad().valid
    assert minuit.ngrad > 0
    assert minuit.parameters == likelihood.names
    assert (minuit.fixed["dial_1"], minuit.limits["norm_elastic"]) == (True, (0, 3))
    assert np.all(np.abs(np.array(minuit.values) - ours.values) <= 0.05 * ours.errors)
    assert minuit.errors["norm_resonant"] == pytest.approx(ours.errors[-1], rel=0.05)
    by_name = iminuit.Minuit(
        likelihood, **dict(zip(likelihood.names, likelihood.centres, strict=True))
    )
    assert by_name.migrad().fval == pytest.approx(ours.evaluation.total, abs=1e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("method", ["metropolis", "nuts"])
def test_arviz_takes_the_chains(method):
    arviz = pytest.importorskip("arviz")
    likelihood = counting()
    settings = fit.SamplerSettings(method=method, n_chains=4, n_warmup=300)
    chains = likelihood.sample(1500, settings, n_runs=2)
    draws = chains.posterior["norm"]
    assert draws.shape == chains.total.shape == (8, 1500)
    assert chains.total[5, 7] == likelihood(draws[5, 7])
    assert not np.array_equal(draws[:4], draws[4:])
    # The posterior is a gamma distribution of shape 31 and rate 20.
    assert (draws.mean(), draws.std()) == pytest.approx(
        (31 / 20, 31**0.5 / 20), abs=0.03
    )
    assert float(arviz.rhat(chains.to_arviz())["norm"]) < 1.02


def test_toys_are_repeatable_and_leave_the_data():
    likelihood = counting()
    fits = likelihood.fit_toys(range(200), truth={"norm": 2})
    assert likelihood.data["all"].tolist() == [30]
    values = [found.values[0] for found in fits]
    assert (np.mean(values), np.std(values)) == pytest.approx(
        (2, 40**0.5 / 20), abs=0.07
    )
    assert values[7] == pytest.approx(
        likelihood.toy_data(7, truth=[2])["all"][0] / 20, abs=0.01
    )


def test_a_callback_gives_weights_and_its_exceptions_pass():
    def weights(point, sample, input):
        if point[0] == 7:
            likelihood([1])
        return np.full(3 if point[0] == 5 else 4, 1 / float(point[0]))

    samples = [fit.Sample("all", {"energy": [0, 2]}, fit.Input(EVENTS))]
    parameters = [fit.Parameter("theta", "oscillation", 1, 1)]
    likelihood = fit.Likelihood(
        parameters, samples, event_weights=weights, device="cpu"
    )
    with pytest.raises(ZeroDivisionError):
        likelihood([0])
    with pytest.raises(InputError, match="3 weights"):
        likelihood([5])
    with pytest.raises(RuntimeError, match="its own callback"):
        likelihood([7])
    assert likelihood.histograms([2])["all"].mc.tolist() == [2]


def test_it_pickles_with_its_data_unless_its_files_have_changed(simulated, tmp_path):
    folder = shutil.copytree(simulated / "splines", tmp_path / "fit")
    for likelihood in (
        counting(),
        fit.Likelihood.read(folder / "fit.yaml", device="cpu"),
    ):
        likelihood.data = likelihood.toy_data(3)
        pickled = pickle.dumps(likelihood)
        assert pickle.loads(pickled).evaluate() == likelihood.evaluate()
    norms = folder / "norms.yaml"
    norms.write_text(norms.read_text().replace("Error: 0.1", "Error: 0.15"))
    with pytest.raises(InputError, match="have changed"):
        pickle.loads(pickled)


def test_bad_input_is_named():
    for call, message in [
        (lambda: counting()([1, 2]), "parameter values"),
        (lambda: counting()({"nrom": 1}), "nrom"),
        (lambda: counting()([np.nan]), "norm"),
        (lambda: counting(data=-1), "all"),
        (lambda: counting(targets=[12]), "target"),
        (lambda: counting().minimize(start=[9]), "norm"),
        (lambda: counting().sample(9, fit.SamplerSettings(n_chains=0)), "chains"),
        (
            lambda: fit.dials([fit.Parameter("a", "spline", 0, 1, targets=[12])]),
            "only a norm",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(MemoryError):
        counting().sample(2**60)
