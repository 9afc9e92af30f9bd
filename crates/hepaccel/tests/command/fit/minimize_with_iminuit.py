"""Fits the simulated sample with iminuit, on a likelihood written in NumPy and SciPy.

hepaccel simulate splines -o toy --events 3000
python minimize_with_iminuit.py toy > iminuit.json
"""

import json
import sys
from pathlib import Path

import iminuit
import numpy as np
import yaml
from scipy.interpolate import CubicSpline

folder = Path(sys.argv[1])
fit = yaml.safe_load((folder / "fit.yaml").read_text())
events, data, knots = (
    np.genfromtxt(
        folder / name, delimiter=",", names=True, dtype=None, encoding="utf-8"
    )
    for name in ("events.csv", "data.csv", "knots.csv")
)
parameters = [
    entry["Systematic"]
    for name in fit["systematics"]
    for entry in yaml.safe_load((folder / name).read_text())["Systematics"]
]
names = [parameter["Names"]["FancyName"] for parameter in parameters]
centres = np.array(
    [parameter["ParameterValues"]["PreFitValue"] for parameter in parameters]
)
sigmas = np.array([parameter["Error"] for parameter in parameters])
correlations = np.eye(len(names))
for row, parameter in enumerate(parameters):
    for pair in parameter.get("Correlations", []):
        for other, value in pair.items():
            correlations[row, names.index(other)] = value
precision = np.linalg.inv(correlations * np.outer(sigmas, sigmas))


def response(parameter):
    """The events that a parameter touches, and their factor as a function of its value."""
    if parameter["Type"] == "Norm":
        return np.isin(events["mode"], parameter["Mode"]), lambda value: value
    own = knots[knots["dial"] == parameter["SplineInformation"]["SplineName"]]
    x = np.unique(own["x"])
    return own["event"][:: len(x)], CubicSpline(x, own["y"].reshape(-1, len(x)), axis=1)


def histogram(table, weights):
    """All samples' bins, end to end."""
    contents = []
    for sample in fit["samples"]:
        kept = np.ones(len(table), bool)
        for variable, (low, high) in sample["cuts"].items():
            kept &= (low <= table[variable]) & (table[variable] < high)
        columns = [table[variable][kept] for variable in sample["bins"]]
        edges = list(sample["bins"].values())
        contents.append(
            np.histogramdd(columns, edges, weights=weights[kept])[0].ravel()
        )
    return np.concatenate(contents)


responses = [response(parameter) for parameter in parameters]
observed = histogram(data, np.ones(len(data)))


def nll(point, statistic):
    weights = events["base_weight"].copy()
    for (touched, factor), value in zip(responses, point, strict=True):
        weights[touched] *= factor(value)
    expected, penalty = histogram(events, weights), 0.0
    if statistic == "Barlow-Beeston":
        spread = histogram(events, weights**2) / expected**2
        q = expected * spread - 1
        beta = (np.sqrt(q**2 + 4 * observed * spread) - q) / 2
        expected, penalty = beta * expected, np.sum((beta - 1) ** 2 / (2 * spread))
    logs = observed * np.log(np.where(observed > 0, observed / expected, 1))
    offsets = point - centres
    return (
        np.sum(expected - observed + logs) + penalty + offsets @ precision @ offsets / 2
    )


def minimize(statistic, highest_norm):
    minuit = iminuit.Minuit(lambda point: nll(point, statistic), centres, name=names)
    minuit.errordef, minuit.strategy, minuit.tol = iminuit.Minuit.LIKELIHOOD, 2, 1e-4
    minuit.errors = sigmas
    minuit.limits = [parameter["ParameterBounds"] for parameter in parameters]
    minuit.limits["norm_elastic"] = minuit.limits["norm_resonant"] = (0, highest_norm)
    minuit.migrad().hesse()
    assert minuit.valid and minuit.accurate
    return {
        "statistic": statistic,
        "highest_norm": highest_norm,
        "total": minuit.fval,
        "at_limit": minuit.fmin.has_parameters_at_limit,
        "values": np.round(minuit.values, 7).tolist(),
        "covariance": np.round(minuit.covariance, 10).ravel().tolist(),
    }


cases = [("Poisson", 3), ("Barlow-Beeston", 3), ("Poisson", 1.1)]
print(
    json.dumps(
        {"iminuit": iminuit.__version__, "fits": [minimize(*case) for case in cases]}
    )
)
