"""Rebuilds the tables of docs/performance.md, on real Kafka: `make benchmark`. Run it on an otherwise idle machine."""

import argparse
import os
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")

import networks
import stages
from fleets import DATA, copies, public
from peer import quix
from rig import WEARLINE, backlog, committed, drain, healthy_worker, running, show, worker

from wearline.agents.worker import Options, Worker
from wearline.bus.broker import HOST, free_port, temporary_broker
from wearline.bus.clients import topic_offsets
from wearline.bus.cluster import Cluster
from wearline.cli.generate import generate
from wearline.cli.logs import configure_logs
from wearline.cli.main import tune_interpreter
from wearline.datasets.dataset import Dataset, Selection
from wearline.datasets.registry import open_dataset
from wearline.evaluation.latency import LatencyProbe
from wearline.simulators.replay import replay

MODEL = "cmapss-fd001"


def engines(units: int, readings: int) -> Dataset:
    return copies(public("FD001", "train"), units, readings)


def rate(
    cluster: Cluster, dataset: Dataset, model: str, frames: bool | None = None, seconds: float = 15
) -> tuple[float, int]:
    """Readings a second, and the worker's peak memory."""
    with backlog(cluster, dataset, frames) as topics:
        found = drain(cluster, topics, worker(cluster, topics, "--model", model), seconds)
    return found.share_per_second * dataset.rows, found.peak_bytes


def peer(cluster: Cluster, repeats: int) -> None:
    """Each round runs every contender once, so that a ratio compares runs seconds apart."""
    dataset, rounds = engines(1000, 500), []
    for _ in range(repeats):
        rounds.append({"wearline": rate(cluster, dataset, MODEL)[0]})
        for kind, some in (("none", dataset), ("step", engines(1000, 40)), ("thgnn", engines(1000, 10))):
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
        generate("ncmapss", Path(folder, "engines"), 9, 1, None)
        generate("scania", Path(folder, "trucks"), 4000, 1, None)
        generate("ncmapss", Path(folder, "short"), 9, 1, 0.1)
        rows, trucks, short = (
            open_dataset(Path(folder, name), Selection("train")) for name in ("engines", "trucks", "short")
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
                    while committed(cluster, topics) < sum(topic_offsets(cluster, [topics.readings], True).values()):
                        time.sleep(0.1)
                runs.append(probe.figures())
                if speed < 100:
                    time.sleep(4)  # the last details go out
                    idle.append(process.cpu_percent(5))
        show(f"Latency at {speed:,}/s, median", [each["median_ms"] for each in runs], "ms", 1)
        show("  99th percentile", [each["p99_ms"] for each in runs], "ms", 1)
    show("An idle worker", idle, "% of a core", 1)


def commands(cluster: Cluster, repeats: int) -> None:
    def seconds(job: Callable[[], Any]) -> float:
        start = time.monotonic()
        job()
        return time.monotonic() - start

    def command(*arguments: Any) -> float:
        return seconds(
            lambda: subprocess.run([WEARLINE, *map(str, arguments)], check=True, capture_output=True, cwd=folder)
        )

    def first_prediction() -> float:
        with backlog(cluster, engines(1, 1)) as topics, running(*worker(cluster, topics, "--model", MODEL)):
            start = time.monotonic()
            while not committed(cluster, topics):
                time.sleep(0.05)
            return time.monotonic() - start

    cmapss = DATA.resolve() / "cmapss", "--subset"
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            ["--help"],
            ["demo"],
            ["evaluate", *cmapss, "FD001", "--model", MODEL, "--out", "out"],
            ["predict", *cmapss, "FD004", "--model", "cmapss-fd004", "--out", "out.parquet"],
            ["train", *cmapss, "FD001", "--out", "model"],
        ):
            show(
                " ".join(each for each in arguments if isinstance(each, str)),
                [command(*arguments) for _ in range(repeats)],
                "s",
                2,
            )
        show("run, to its first prediction", [first_prediction() for _ in range(repeats)], "s", 2)
        for dataset in (engines(1000, 50), engines(1000, 500)):
            with backlog(cluster, None) as topics:
                show(
                    f"replay of {dataset.rows:,}",
                    [dataset.rows / seconds(partial(replay, cluster, topics, dataset))],
                    "readings/s",
                )
                drain(cluster, topics, worker(cluster, topics, "--model", MODEL))
                start = time.monotonic()
                with Worker(cluster, topics, None, Options(("sink",), out=Path(folder, topics.prefix))) as sink:
                    sink.drain()
                show("  the sink", [dataset.rows / (time.monotonic() - start)], "rows/s")


def served(_: Cluster, repeats: int) -> None:
    for model in (MODEL, MODEL + "-thgnn", MODEL + "-gat-bilstm"):
        runs = [networks.rates(model) for _ in range(repeats)]
        for name in runs[0]:
            show(f"{model}, {name}", [each[name] for each in runs], "steps/s")
            if name != "served":
                show("  served against it", [each["served"] / each[name] for each in runs], "times", 2)


PARTS = {part.__name__: part for part in (peer, scale, watched, fleets, costs, latency, commands, served)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    configure_logs(verbose=False)
    tune_interpreter()
    print("| | Median | Range |\n|---|--:|--:|")
    with temporary_broker(lasting=True) as broker:
        for part in arguments.parts:
            PARTS[part](Cluster(broker.bootstrap, quiet=True), arguments.repeats)
