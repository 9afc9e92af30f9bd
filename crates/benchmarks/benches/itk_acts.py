"""Times ACTS's graph-based seeder on the pixel hits of TrackML event 21000, for `itk.rs`.

Needs `pip install pyacts==48.1.0`, and takes the folder of the public ITk data. For each line on
standard input it seeds the event once, and prints the seconds that took and the number of seeds.
"""

import csv
import gzip
import os
import sys
import time
from pathlib import Path

import acts
from acts import examples

QUIET = acts.logging.FATAL
PIXEL_VOLUMES = ("7", "8", "9")


class Feeder(examples.IAlgorithm):  # type: ignore[misc]
    """Waits for a request, hands over the hits, and starts the clock."""

    def __init__(self, hits: Path) -> None:
        super().__init__("feeder", QUIET)
        self.output = examples.WriteDataHandle(self, acts.SpacePointContainer, "points")
        self.output.initialize("points")
        self.clusters = examples.WriteDataHandle(
            self, examples.ClusterContainer, "clusters"
        )
        self.clusters.initialize("clusters")
        self.started = 0.0
        with gzip.open(hits, "rt") as file:
            rows = [
                row for row in csv.DictReader(file) if row["volume_id"] in PIXEL_VOLUMES
            ]
        self.places = [[float(row[axis]) for axis in "xyz"] for row in rows]
        self.links = [self.link(index, row) for index, row in enumerate(rows)]

    @staticmethod
    def link(index: int, row: dict[str, str]) -> acts.SourceLink:
        volume, layer, module = (
            int(row[f"{part}_id"]) for part in ("volume", "layer", "module")
        )
        surface = acts.GeometryIdentifier(volume=volume, layer=layer, sensitive=module)
        return examples.IndexSourceLink(surface, index).toSourceLink()

    def execute(self, context: examples.AlgorithmContext) -> examples.ProcessCode:
        if not sys.stdin.readline():
            # The sequencer has no way to stop early.
            os._exit(0)
        columns = acts.SpacePointColumns
        points = acts.SpacePointContainer(
            columns.SourceLinks | columns.X | columns.Y | columns.Z
        )
        for place, link in zip(self.places, self.links, strict=True):
            point = points.createSpacePoint()
            point.x, point.y, point.z = place
            point.assignSourceLinks([link])
        self.output(context, points)
        self.started = time.perf_counter()
        return examples.ProcessCode.SUCCESS


class Reporter(examples.IAlgorithm):  # type: ignore[misc]
    """Stops the clock."""

    def __init__(self, feeder: Feeder) -> None:
        super().__init__("reporter", QUIET)
        self.feeder = feeder
        self.input = examples.ReadDataHandle(self, acts.SeedContainer, "seeds")
        self.input.initialize("seeds")

    def execute(self, context: examples.AlgorithmContext) -> examples.ProcessCode:
        seconds = time.perf_counter() - self.feeder.started
        print(seconds, len(self.input(context.eventStore)), flush=True)
        return examples.ProcessCode.SUCCESS


def serve(data: Path) -> None:
    detector = examples.GenericDetector(logLevel=QUIET)
    graph = examples.GbtsGraphBuilderConfig()
    graph.minPt = 0.9 * acts.UnitConstants.GeV
    seeder = examples.GraphBasedSeedingAlgorithm(
        level=QUIET,
        inputSpacePoints="points",
        inputClusters="clusters",
        outputSeeds="seeds",
        graphConfig=graph,
        trackingGeometry=detector.trackingGeometry(),
        layerMappingFile=str(data / "trackml-pixel-layers.json"),
        connectorInputFile=str(data / "trackml-pixel-connections.json"),
    )
    feeder = Feeder(data / "event000021000-hits.csv.gz")
    chain = examples.Sequencer(
        events=100_000, numThreads=1, logLevel=QUIET, trackFpes=False
    )
    for algorithm in (feeder, seeder, Reporter(feeder)):
        chain.addAlgorithm(algorithm)
    chain.run()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
