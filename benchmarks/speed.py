"""Rebuilds the tables of docs/performance.md, on real Kafka: `make benchmark`. Run it on an otherwise idle machine."""

import argparse
import os
import tempfile
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import networks
import stages
from commands import commands, growth, offline
from fleets import MODEL, copies, engines, generated, public
from peer import quix
from rig import backlog, caught_up, drain, healthy_worker, show, worker

from wearline.bus.broker import HOST, free_port, temporary_broker
from wearline.bus.cluster import Cluster
from wearline.cli.logs import configure_logs
from wearline.cli.main import tune_interpreter
from wearline.datasets.dataset import Dataset, Selection
from wearline.datasets.registry import open_dataset
from wearline.evaluation.latency import LatencyProbe
from wearline.simulators.replay import replay


def rate(
    cluster: Cluster, dataset: Dataset, model: str, frames: bool | None = None, seconds: float = 15
) -> tuple[float, int]:
    """Readings a second, and the worker's peak memory."""
    with backlog(cluster, dataset, frames) as topics:
        found = drain(cluster, topics, worker(cluster, topics, "--model", model), seconds)
    return found.share_per_second * dataset.rows, found.peak_bytes


def warm_up(cluster: Cluster) -> None:
    """Half a minute of load, for the broker's compiler and for Numba's."""
    with backlog(cluster, None) as topics, healthy_worker(cluster, topics, "--model", MODEL):
        replay(cluster, topics, engines(1000, 300), 10_000)


def peer(cluster: Cluster, repeats: int) -> None:
    """Each round runs every contender once, so that a ratio compares runs seconds apart."""
    dataset, rounds = engines(1000, 1000), []
    for _ in range(repeats):
        rounds.append({"wearline": rate(cluster, dataset, MODEL)[0]})
        for kind, some in (("none", dataset), ("step", engines(1000, 50)), ("thgnn", engines(1000, 15))):
            with backlog(cluster, some) as topics:
                rounds[-1][kind] = drain(cluster, topics, quix(cluster, topics, kind), 5).share_per_second * some.rows
    show("wearline", [each["wearline"] for each in rounds], "readings/s")
    for kind in ("none", "step", "thgnn"):
        show(f"Quix Streams, model: {kind}", [each[kind] for each in rounds], "readings/s")
        show("  wearline against it", [each["wearline"] / each[kind] for each in rounds], "times", 2)


def scale(cluster: Cluster, repeats: int) -> None:
    few, many = zip(
        *([rate(cluster, engines(*size), MODEL) for size in ((1000, 600), (100_000, 6))] for _ in range(repeats)),
        strict=True,
    )
    for title, runs in (("1,000 units", few), ("100,000 units", many)):
        show(title, [speed for speed, _ in runs], "readings/s")
        show("  peak memory", [peak / 1e9 for _, peak in runs], "GB", 2)
    show("  against 1,000", [large[0] / small[0] for small, large in zip(few, many, strict=True)], "times the rate", 2)
    show(
        "Memory for each unit",
        [(large[1] - small[1]) / 99_000 for small, large in zip(few, many, strict=True)],
        "bytes",
    )


def watched(cluster: Cluster, repeats: int) -> None:
    """Alarms, statuses, drift and the live error are always on. Here the dashboard and /metrics are read too."""
    dataset, port, ratios = engines(1000, 500), free_port(), []

    def look() -> None:
        while not done.wait(1):
            with suppress(OSError):
                for page in ("api/fleet", "metrics"):
                    urllib.request.urlopen(f"http://{HOST}:{port}/{page}").read()

    for _ in range(repeats):
        with backlog(cluster, dataset) as topics:
            done = threading.Event()
            threading.Thread(target=look, daemon=True).start()
            found = drain(cluster, topics, worker(cluster, topics, "--model", MODEL, "--port", port))
            done.set()
        ratios.append(found.share_per_second * dataset.rows / rate(cluster, dataset, MODEL)[0])
    show("With the dashboard open, against without", ratios, "times", 2)


def fleets(cluster: Cluster, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows, trucks, short = (
            open_dataset(generated(Path(folder), *each), Selection("train"))
            for each in (("ncmapss", 9, None), ("scania", 4000, None), ("ncmapss", 9, 0.1))
        )
        cases = {
            "N-CMAPSS 1 Hz rows (generated), Arrow": (rows, "ncmapss", True),
            "N-CMAPSS 1 Hz rows (generated), JSON": (short, "ncmapss", False),
            "N-CMAPSS flight summaries, JSON": (copies(public("ncmapss", "train"), 2000, 100), "ncmapss", False),
            "SCANIA (generated), JSON": (trucks, "scania-generated", False),
            "FD004, JSON": (copies(public("FD004", "train"), 1000, 300), "cmapss-fd004", False),
            "FD001, Arrow": (engines(100, 4000), MODEL, True),
            "FD001, thgnn": (engines(1000, 40), MODEL + "-thgnn", False),
            "FD001, gat-bilstm": (engines(1000, 20), MODEL + "-gat-bilstm", False),
        }
        for title, case in cases.items():
            show(title, [rate(cluster, *case, seconds=6)[0] for _ in range(repeats)], "readings/s")


def costs(cluster: Cluster, repeats: int) -> None:
    runs = [stages.costs(cluster, engines(1000, 300), MODEL) for _ in range(repeats)]
    for name in runs[0]:
        show(name, [each[name] for each in runs], "µs", 1)


def latency(cluster: Cluster, repeats: int) -> None:
    for speed, dataset in ((10_000, engines(1000, 80)), (10, engines(5, 10))):
        runs, idle = [], []
        for _ in range(repeats):
            with backlog(cluster, None) as topics, healthy_worker(cluster, topics, "--model", MODEL) as process:
                replay(cluster, topics, engines(1000, 2))
                time.sleep(2)  # the first batches load compiled code
                with LatencyProbe(cluster, topics) as probe:
                    replay(cluster, topics, dataset, speed, on_sent=probe.sent)
                    caught_up(cluster, topics)
                runs.append(probe.figures())
                if speed < 100:
                    time.sleep(4)  # the last details go out
                    idle.append(process.cpu_percent(5))
        show(f"Latency at {speed:,}/s, median", [each["median_ms"] for each in runs], "ms", 1)
        show("  99th percentile", [each["p99_ms"] for each in runs], "ms", 1)
    show("An idle worker", idle, "% of a core", 1)


def served(_: Cluster, repeats: int) -> None:
    for model in (MODEL, MODEL + "-thgnn", MODEL + "-gat-bilstm"):
        runs = [networks.rates(model) for _ in range(repeats)]
        for name in runs[0]:
            show(f"{model}, {name}", [each[name] for each in runs], "steps/s")
            if name != "served":
                show("  served against it", [each["served"] / each[name] for each in runs], "times", 2)


PARTS = {
    part.__name__: part for part in (peer, scale, watched, fleets, costs, latency, commands, offline, growth, served)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    configure_logs(verbose=False)
    tune_interpreter()
    print("| | Median | Range |\n|---|--:|--:|")
    with temporary_broker(lasting=True) as broker:
        cluster = Cluster(broker.bootstrap, quiet=True)
        warm_up(cluster)
        for part in arguments.parts:
            PARTS[part](cluster, arguments.repeats)
