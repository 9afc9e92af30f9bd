import functools

import pytest
from hepaccel import fit
from support import DETECTORS, Detector, command


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    for component in ("hcal", "strips", "hgcal", "itk"):
        command("simulate", component, "-o", folder / component)
    command("simulate", "splines", "-o", folder / "splines", "--events=2000")
    return folder


@pytest.fixture(scope="session")
def detectors(simulated):
    return functools.cache(lambda name, device="cpu": Detector(name, simulated, device))


@pytest.fixture(params=DETECTORS)
def detector(request, detectors):
    return detectors(request.param)


@pytest.fixture
def likelihood(simulated):
    return fit.Likelihood.read(simulated / "splines/fit.yaml", device="cpu")
