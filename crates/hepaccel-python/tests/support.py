import csv
import subprocess
import sys

import numpy as np
from hepaccel import Lists, files, hcal, hgcal, itk, strips

INTEGERS = {
    "uint64": ["hit_id"],
    "uint32": ["detid", "det_id", "raw_id"],
    "int32": ["layer", "ieta", "iphi", "sensor"],
    "uint16": ["strip", "adc"],
    "uint8": ["soi", *(f"{stem}{n}" for stem in ("adc", "capid") for n in range(8))],
}
TYPES = {name: dtype for dtype, names in INTEGERS.items() for name in names}
DETECTORS = ["hcal", "strips", "hgcal", "triplets", "gbts"]


def command(*words, check=True):
    """The command inside the package."""
    line = [sys.executable, "-m", "hepaccel", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done


def python(code, *arguments, **options):
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **options)


def events_of(file):
    """Each event of a simulated table."""
    types = {name: TYPES.get(name, "float32") for name in files.column_names(file)}
    table = files.read_table(file, types)
    numbers = table.pop("event")
    return [
        {n: c[numbers == event] for n, c in table.items()}
        for event in np.unique(numbers)
    ]


def text_columns(text):
    rows = list(csv.DictReader(text.splitlines()))
    return {name: [row[name] for row in rows] for name in rows[0]}


def on_host(array):
    if hasattr(array, "cpu"):
        return array.cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def assert_same(found, expected):
    """The same columns, with the same types and bits."""
    assert list(found) == list(expected)
    for name, wanted in expected.items():
        column = found[name]
        if isinstance(wanted, Lists):
            assert np.array_equal(on_host(column.offsets), wanted.offsets), name
            column, wanted = column.values, wanted.values
        column = on_host(column)
        assert (column.dtype, column.shape) == (wanted.dtype, wanted.shape), name
        assert column.tobytes() == wanted.tobytes(), name


class Detector:
    """An engine with its simulated input, and the command line that does the same."""

    def __init__(self, name, simulated, device="cpu"):
        folder = simulated / {"triplets": "itk", "gbts": "itk"}.get(name, name)
        self.name = name
        self.file = folder / ("digis.csv" if name in ("hcal", "strips") else "hits.csv")
        if name == "hcal":
            manifest = folder / "manifest.yaml"
            settings = hcal.Settings(samples_to_add=3)
            self.engine = hcal.Reconstructor(
                hcal.Conditions(manifest), settings, device=device
            )
            self.line = ["hcal", "reco", "--conditions", manifest, "--samples-to-add=3"]
        elif name == "strips":
            table = folder / "conditions.csv"
            cabling = strips.Cabling.read(folder / "cabling.csv")
            arguments = (
                strips.Conditions.read(table),
                cabling,
                strips.Settings(max_holes=1),
            )
            self.engine = strips.Clusterizer(*arguments, device=device)
            self.line = ["strips", "cluster", "--conditions", table, "--max-holes=1"]
        elif name == "hgcal":
            self.file = folder / "mixed.csv"
            self.engine = hgcal.Clusterer(hgcal.Settings(kappa=7), device=device)
            self.line = ["hgcal", "cluster", "--kappa=7"]
        else:
            layers, connections = folder / "layers.csv", folder / "connections.txt"
            self.line = [
                "itk",
                "seed",
                "--algorithm",
                name,
                "--layers",
                layers,
                "--pt-min=1.5",
            ]
            arguments = None, itk.TripletSettings(pt_min=1.5)
            if name == "gbts":
                arguments = (
                    itk.read_connections(connections),
                    itk.GbtsSettings(pt_min=1.5),
                )
                self.line += ["--connections", connections]
            self.engine = itk.Seeder(itk.read_layers(layers), *arguments, device=device)
        self.events = events_of(self.file)

    def run(self, table, engine=None):
        """Its main result."""
        engine = engine or self.engine
        if self.name == "hcal":
            return engine.run(table, 1)
        return engine.run(table).clusters if self.name == "hgcal" else engine.run(table)
