"""Settings, types, documentation and the command."""

import dataclasses
import inspect
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import hepaccel
import numpy as np
import pytest
from hepaccel import (
    GpuError,
    InputError,
    _native,
    files,
    fit,
    hcal,
    hgcal,
    itk,
    splines,
    strips,
)
from hepaccel._engine import BaseSettings
from support import command, python

MODULES = (files, fit, hcal, hgcal, itk, splines, strips)
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]
DOCS = Path(__file__).parents[3] / "docs"


def name_of(kind):
    return f"{kind.__module__.split('.')[1]}.{kind.__name__}"


@pytest.mark.parametrize("kind", BaseSettings.__subclasses__(), ids=name_of)
def test_settings_have_the_librarys_names_and_defaults(kind):
    settings = kind()
    library = _native.complete_settings(
        name_of(kind), {"method": "metropolis"} if kind is fit.SamplerSettings else {}
    )
    assert [field.name for field in dataclasses.fields(kind)] == list(library)
    assert settings._complete() == library
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_a_samplers_defaults_follow_its_method():
    nuts = dataclasses.replace(fit.SamplerSettings(), method="nuts")
    assert nuts._complete()["n_chains"] == 4


def test_bad_settings_are_named():
    for make, message in [
        (lambda: hgcal.Settings(kappa="9"), "kappa"),
        (lambda: hgcal.Settings(inclusive="no"), "inclusive"),
        (lambda: hgcal.Settings(kernel="box"), "kernel.*gaussian"),
        (lambda: strips.Settings(max_holes=300), "max_holes"),
        (lambda: itk.TripletSettings(beam=(0, 0, 0)), "beam"),
        (
            lambda: hgcal.Clusterer(hgcal.Settings(density_radius=np.nan)),
            "density_radius",
        ),
        (lambda: hgcal.Clusterer(strips.Settings()), "channel_threshold"),
        (lambda: hgcal.Clusterer(device="gpu0"), "use auto, cpu"),
    ]:
        with pytest.raises(InputError, match=message):
            make()
    hgcal.Clusterer(
        hgcal.Settings(position_delta_rho2=np.inf, kappa=np.float32(3)), device="cpu"
    )
    itk.TripletSettings(beam=np.zeros(2), phi_slices=np.int64(20))


def test_a_missing_gpu_is_an_exception_that_pickles():
    with pytest.raises(GpuError) as caught:
        hgcal.Clusterer(device="cuda:999")
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), GpuError)


def test_everything_public_is_documented():
    for item in PUBLIC:
        if inspect.isclass(item) or inspect.isfunction(item):
            assert item.__doc__, item
        if dataclasses.is_dataclass(item):
            for field in dataclasses.fields(item):
                assert f"    {field.name}: " in item.__doc__, (item, field.name)
        if inspect.isclass(item):
            for name, member in vars(item).items():
                if not name.startswith("_") and (
                    callable(member) or isinstance(member, property)
                ):
                    assert member.__doc__, (item, name)


def test_the_stub_is_the_extensions():
    pytest.importorskip("mypy")
    line = [sys.executable, "-m", "mypy.stubtest", "--concise", "hepaccel._native"]
    site = Path(hepaccel.__file__).parents[1]
    options = {"cwd": site, "env": os.environ | {"MYPY_CACHE_DIR": os.devnull}}
    done = subprocess.run(
        [*line, "--mypy-config-file", DOCS.parent / "pyproject.toml"],
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.stdout.strip() == "hepaccel._native.__all__ is not present in stub"


def test_the_command_is_inside_and_starts_without_numpy():
    assert command("--version").stdout == f"hepaccel {hepaccel.__version__}\n"
    assert command("no-such-command", check=False).returncode == 2
    failed = command("hgcal", "cluster", "absent.csv", check=False)
    assert (failed.returncode, failed.stderr[:6]) == (1, "error:")
    probe = python("import hepaccel.__main__, sys; print('numpy' in sys.modules)")
    assert probe.communicate()[0] == "False\n"


def test_numpy_is_the_only_dependency():
    code = """if True:
        import sys
        before = set(sys.modules)
        from hepaccel import *
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    imported = set(python(code).communicate()[0].split())
    assert {name for name in imported if "cython" not in name} == {"hepaccel", "numpy"}


@pytest.mark.parametrize("page", ["python.md", "scaling-out.md"])
def test_the_examples_of_the_docs_run(page, tmp_path):
    for module in ("arviz", "awkward", "distributed", "iminuit", "uproot"):
        pytest.importorskip(module)
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL
    )
    shell = "".join(code for language, code in blocks if language == "sh")
    wrapper = f'hepaccel() {{ "{sys.executable}" -m hepaccel "$@"; }}\n'
    subprocess.run(
        ["sh", "-ec", wrapper + shell], cwd=tmp_path, check=True, capture_output=True
    )
    code = "\n".join(code for language, code in blocks if language == "python")
    (tmp_path / "example.py").write_text(code)
    done = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
