"""Timing a process that works through a Kafka backlog, from outside, so that wearline and its peer are timed alike."""

import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
from confluent_kafka import KafkaException

from wearline.bus.broker import HOST, end_with_parent, free_port
from wearline.bus.clients import topic_offsets
from wearline.bus.cluster import Cluster
from wearline.datasets.dataset import Dataset
from wearline.schemas.topics import PARTITIONS, Topics
from wearline.simulators.replay import replay

WEARLINE = str(Path(sys.executable).with_name("wearline"))


class Drained(NamedTuple):
    share_per_second: float
    """Of the backlog, between the first commit and the last."""
    first_commit: float
    """Seconds from starting the process."""
    peak_bytes: int


@contextmanager
def running(*command: Any, cwd: Path | None = None) -> Iterator[psutil.Popen]:
    quiet = subprocess.DEVNULL
    process = psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet, cwd=cwd, preexec_fn=end_with_parent)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait()


def worker(cluster: Cluster, topics: Topics, *options: Any) -> list[Any]:
    return [WEARLINE, "run", "--bootstrap", cluster.bootstrap, "--prefix", topics.prefix, "--port", 0, *options]


@contextmanager
def healthy_worker(cluster: Cluster, topics: Topics, *options: Any) -> Iterator[psutil.Popen]:
    with running(*worker(cluster, topics, *options, "--port", port := free_port())) as process:
        while process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://{HOST}:{port}/healthz"):
                break
            time.sleep(0.1)
        else:
            raise RuntimeError(f"the worker ended with status {process.returncode}")
        yield process


@contextmanager
def backlog(cluster: Cluster, dataset: Dataset | None, frames: bool | None = None) -> Iterator[Topics]:
    topics = Topics(f"bench-{secrets.token_hex(4)}.")
    cluster.create_missing(topics.settings(), PARTITIONS)
    if dataset:
        replay(cluster, topics, dataset, frames=frames)
    yield topics
    cluster.remove(topics.settings(), [topics.group(topics.readings)])


def committed(cluster: Cluster, topics: Topics, topic: str = "") -> int:
    """By the workers that read `topic`, which is by default the readings."""
    topic = topic or topics.readings
    try:
        return sum(cluster.group_offsets(topics.group(topic), [(topic, each) for each in range(PARTITIONS)]).values())
    except KafkaException:  # a broker that has just started has no coordinator yet
        return 0


def caught_up(cluster: Cluster, topics: Topics) -> None:
    end = sum(topic_offsets(cluster, [topics.readings], end=True).values())
    while committed(cluster, topics) < end:
        time.sleep(0.05)


def drain(cluster: Cluster, topics: Topics, command: Sequence[Any], seconds: float = 60) -> Drained:
    """The command must commit as the workers' group. It is stopped `seconds` after its first commit."""
    total = sum(topic_offsets(cluster, [topics.readings], end=True).values())
    start, marks = time.monotonic(), [(0.0, 0)]
    with running(*command) as process:
        while marks[-1][1] < total and (len(marks) < 3 or marks[-1][0] < marks[1][0] + seconds):
            if process.poll() is not None:
                raise RuntimeError(f"it ended with status {process.returncode}: {' '.join(map(str, command))}")
            if (done := committed(cluster, topics)) > marks[-1][1]:
                marks.append((time.monotonic() - start, done))
            time.sleep(0.05)
        peak = peak_bytes(process.pid)
    (began, before), (ended, after) = marks[1], marks[-1]
    return Drained((after - before) / total / (ended - began), began, peak)


def peak_bytes(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


def show(title: str, figures: Sequence[float], unit: str = "", decimals: int = 0) -> float:
    """Prints a row of a table: the median, and the range. Returns the median."""
    middle, low, high = (f"{each:,.{decimals}f}" for each in (median(figures), min(figures), max(figures)))
    print(f"| {title} | {middle} {unit} | {f'{low} to {high}' * (len(figures) > 1)} |", flush=True)
    return median(figures)
