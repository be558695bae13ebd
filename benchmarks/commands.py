"""The parts of `speed.py` that time whole commands."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fleets import DATA, MODEL, engines, generated
from rig import WEARLINE, backlog, committed, drain, peak_bytes, running, show, worker
from tables import machines

from wearline.agents.worker import Options, Worker
from wearline.bus.cluster import Cluster
from wearline.datasets.dataset import Dataset
from wearline.simulators.replay import replay


class Spent(NamedTuple):
    seconds: float
    peak_bytes: int
    """0 for what runs in the benchmark's own process."""


def command(folder: Path, *arguments: Any) -> Spent:
    start, peak = time.monotonic(), 0
    with running(WEARLINE, *arguments, cwd=folder) as process:
        while process.poll() is None:
            with suppress(IndexError):  # it has just ended
                peak = peak_bytes(process.pid)
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"it ended with status {process.returncode}: {' '.join(map(str, arguments))}")
    return Spent(time.monotonic() - start, peak)


def cmapss(subset: str) -> list[Any]:
    return [DATA.resolve() / "cmapss", "--subset", subset]


def commands(cluster: Cluster, repeats: int) -> None:
    def first_prediction() -> float:
        with backlog(cluster, engines(1, 1)) as topics, running(*worker(cluster, topics, "--model", MODEL)):
            start = time.monotonic()
            while not committed(cluster, topics):
                time.sleep(0.05)
            return time.monotonic() - start

    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            ["--help"],
            ["demo"],
            ["evaluate", *cmapss("FD001"), "--model", MODEL, "--out", "out"],
            ["predict", *cmapss("FD004"), "--model", "cmapss-fd004", "--out", "out.parquet"],
            ["train", *cmapss("FD001"), "--out", "model"],
        ):
            title = " ".join(each for each in arguments if isinstance(each, str))
            show(title, [command(Path(folder), *arguments).seconds for _ in range(repeats)], "s", 2)
    show("run, to its first prediction", [first_prediction() for _ in range(repeats)], "s", 2)


def offline(_: Cluster, repeats: int) -> None:
    """Each fleet and architecture is trained for 200 updates, and then predicts."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {
            "FD001": (cmapss("FD001"), "thgnn-stream"),
            "FD001, thgnn": (cmapss("FD001"), "thgnn"),
            "FD001, gat-bilstm": (cmapss("FD001"), "gat-bilstm"),
            "FD004": (cmapss("FD004"), "thgnn-stream"),
            "N-CMAPSS flight summaries": ([DATA.resolve() / "ncmapss"], "thgnn-stream"),
            "N-CMAPSS 1 Hz rows (generated)": ([generated(folder, "ncmapss", 9, None)], "thgnn-stream"),
            "SCANIA (generated)": ([generated(folder, "scania", 4000, None)], "thgnn-stream"),
        }
        for title, (data, architecture) in cases.items():
            for arguments in (
                ["train", *data, "--arch", architecture, "--updates", 200, "--folds", 1, "--out", "model"],
                ["predict", *data, "--model", "model", "--out", "out.parquet"],
            ):
                show(f"{title}: {arguments[0]}", [command(folder, *arguments).seconds for _ in range(repeats)], "s", 1)


def growth(cluster: Cluster, repeats: int) -> None:
    """Each interface at a usual size and at ten times that."""
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder, table = Path(name), machines(100 * times, 200, 20)[0]
            table.to_csv(folder / "table.csv", index=False)
            for arguments in (
                ["train", "table.csv", "--run-to-failure", "--folds", 1, "--out", "model"],
                ["predict", "table.csv", "--model", "model", "--out", "out.parquet"],
            ):
                _show(f"{arguments[0]}, {len(table):,} rows", [command(folder, *arguments) for _ in range(repeats)])
        dataset = engines(1000, 200 * times)
        runs = [_through_kafka(cluster, dataset) for _ in range(repeats)]
        for interface in runs[0]:
            _show(f"{interface}, {dataset.rows:,} readings", [each[interface] for each in runs])


def _through_kafka(cluster: Cluster, dataset: Dataset) -> dict[str, Spent]:
    with backlog(cluster, None) as topics, tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        replay(cluster, topics, dataset)
        found = {"replay": Spent(time.monotonic() - start, 0)}
        drained = drain(cluster, topics, worker(cluster, topics, "--model", MODEL), 600)
        found["run"] = Spent(drained.first_commit + 1 / drained.share_per_second, drained.peak_bytes)
        start = time.monotonic()
        with Worker(cluster, topics, None, Options(("sink",), out=Path(folder))) as sink:
            sink.drain()
        found["the sink"] = Spent(time.monotonic() - start, 0)
        return found


def _show(title: str, runs: list[Spent]) -> None:
    show(title, [each.seconds for each in runs], "s", 1)
    if runs[0].peak_bytes:
        show("  peak memory", [each.peak_bytes / 1e9 for each in runs], "GB", 2)
