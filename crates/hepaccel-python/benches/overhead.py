"""What a Python call on a large input costs over the same call in Rust. The target is 5 %.

    cargo build --release -p hepaccel-python --example rust_calls
    python crates/hepaccel-python/benches/overhead.py target/release/examples/rust_calls

The two take turns, so that both meet the same load. The figures are medians.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from hepaccel import fit, hcal, hgcal, itk, splines, strips

TARGET = 0.05
TURN_SECONDS = 0.02


def columns(folder: Path, case: str) -> dict[str, Any]:
    arrays = {}
    for file in folder.glob(f"{case}.*.*"):
        _, name, scalar = file.name.split(".")
        arrays[name] = np.fromfile(file, f"{scalar[0]}{int(scalar[1:]) // 8}")
    return arrays


def python_calls(folder: Path, device: str) -> dict[str, Callable[[], object]]:
    digis = columns(folder, "hcal")
    digis |= {stem: digis[stem].reshape(-1, 8) for stem in ("adc", "capid")}
    reconstructor = hcal.Reconstructor(
        hcal.Conditions(folder / "manifest.yaml"), device=device
    )
    conditions = strips.Conditions.read(folder / "conditions.strips")
    layers = itk.read_layers(folder / "layers.csv")
    seeder = itk.Seeder(
        layers, itk.read_connections(folder / "connections.txt"), device=device
    )
    monolith = splines.Monolith.read(folder / "monolith.splines")
    parameters = [fit.Parameter(dial.name, "spline", 0, 1) for dial in monolith.dials]
    events = fit.Input(columns(folder, "fit"), monolith)
    samples = [fit.Sample("all", {"energy": range(101)}, events)]
    point = np.full(len(parameters), 0.5)
    return {
        "hcal": partial(reconstructor.run, digis, 1),
        "strips": partial(
            strips.Clusterizer(conditions, device=device).run, columns(folder, "strips")
        ),
        "hgcal": partial(hgcal.Clusterer(device=device).run, columns(folder, "hgcal")),
        "itk": partial(seeder.run, columns(folder, "itk")),
        "splines": partial(splines.Reweighter(monolith, device=device).run, point),
        "fit": partial(fit.Likelihood(parameters, samples, device=device), point),
    }


def time_python(call: Callable[[], object], count: int) -> list[float]:
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def time_rust(rust: "subprocess.Popen[str]", case: str, count: int) -> list[float]:
    assert rust.stdout
    print(case, count, file=rust.stdin, flush=True)
    return list(json.loads(rust.stdout.readline()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rust_calls", help="the built example")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--turns", type=int, default=20)
    flags = parser.parse_args()
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [flags.rust_calls, folder, flags.device], text=True, **pipes
        ) as rust,
    ):
        if not rust.stdout or rust.stdout.readline() != "ready\n":
            raise SystemExit("rust_calls failed")
        print(f"{'':8} {'Rust, ms':>10} {'Python, ms':>10} {'over':>8}")
        for case, call in python_calls(Path(folder), flags.device).items():
            time_rust(rust, case, 2)
            count = max(3, round(TURN_SECONDS / min(time_python(call, 2))))
            of_rust, of_python = [], []
            for _ in range(flags.turns):
                of_rust += time_rust(rust, case, count)
                of_python += time_python(call, count)
            base, ours = median(of_rust), median(of_python)
            over = ours / base - 1
            verdict = "" if over <= TARGET else "  MISSED"
            line = (
                f"{case:8} {1e3 * base:10.3f} {1e3 * ours:10.3f} {over:+8.1%}{verdict}"
            )
            print(line, flush=True)


if __name__ == "__main__":
    main()
