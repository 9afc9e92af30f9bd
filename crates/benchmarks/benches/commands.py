"""Times each command from files to files, on a small input and on a long run.

    python crates/benchmarks/benches/commands.py target/release/hepaccel

The files are simulated in the temporary folder, and are read from the page cache.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

# Each component's events in a small input and in a long run, and its command.
CASES = {
    "hcal": (1, 300, "hcal reco digis.csv --conditions manifest.yaml"),
    "strips": (
        1,
        2000,
        "strips cluster events.raw --cabling cabling.csv --conditions tracker.strips",
    ),
    "hgcal": (1, 200, "hgcal cluster hits.csv"),
    "itk": (
        1,
        200,
        "itk seed hits.csv --layers layers.csv --connections connections.txt",
    ),
    "splines": (
        1000,
        300_000,
        "splines reweight knots.csv --systematics systematics.yaml --at dial_0=1",
    ),
}


def timed(program: Path, folder: Path, line: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [program, *line.split()], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - start


def simulate(program: Path, folder: Path, component: str, n_events: int) -> None:
    timed(program, folder, f"simulate {component} -o . --events {n_events}")
    if component == "strips":
        timed(program, folder, "strips conditions conditions.csv -o tracker.strips")


def share_of_io(trace: Path) -> float:
    """Of all threads' time in traced stages, the share that is not in an algorithm."""
    open_spans: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    total = computing = 0.0
    for event in json.loads(trace.read_text()):
        spans = open_spans[event["tid"]]
        if event["ph"] == "B":
            is_algorithm = "." in event["name"] and ".read" not in event["name"]
            spans.append((event["ts"], is_algorithm))
        elif event["ph"] == "E":
            start, is_algorithm = spans.pop()
            if not spans:
                total += event["ts"] - start
            if is_algorithm and not any(outer for _, outer in spans):
                computing += event["ts"] - start
    return 1 - computing / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("hepaccel", type=Path, help="the built command")
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    flags = parser.parse_args()
    program = flags.hepaccel.resolve()
    for component, (n_few, n_many, line) in CASES.items():
        job = f"{line} -o out.parquet"
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            simulate(program, folder, component, n_few)
            small = median(timed(program, folder, job) for _ in range(5))
            simulate(program, folder, component, n_many)
            size = (folder / line.split()[2]).stat().st_size / 1e6
            print(f"{component}: small {small:.3f} s; {n_many} events, {size:.0f} MB:")
            for device in flags.devices:
                on_device = f"{job} --device {device}"
                seconds = timed(program, folder, on_device)
                timed(program, folder, f"{on_device} --trace trace.json")
                share = share_of_io(folder / "trace.json")
                print(f"  {device} {seconds:.2f} s, {share:.0%} I/O", flush=True)


if __name__ == "__main__":
    main()
