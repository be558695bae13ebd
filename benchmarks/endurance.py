"""How quickly work resumes after a worker goes, and whether anything grows with the readings: `make endurance`."""

import argparse
import os
import signal
import threading
import time
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from fleets import copies, public
from rig import backlog, caught_up, healthy_worker, show

from wearline.bus.broker import temporary_broker
from wearline.bus.clients import Reader, Records, send
from wearline.bus.cluster import Cluster
from wearline.cli.logs import configure_logs
from wearline.schemas.codec import encode_json
from wearline.schemas.readings import Readings
from wearline.schemas.topics import PARTITIONS, Topics
from wearline.simulators.replay import replay

MODEL = "--model", "cmapss-fd001"
_SESSION_SECONDS = 7


def silence(cluster: Cluster, how: signal.Signals) -> float:
    """The longest time without a prediction in any partition, when one of two workers gets this signal."""
    seconds = 24 if how == signal.SIGKILL else 12
    with (
        backlog(cluster, None) as topics,
        healthy_worker(cluster, topics, *MODEL),
        healthy_worker(cluster, topics, *MODEL) as victim,
    ):
        feeder = threading.Thread(
            target=replay, args=(cluster, topics, copies(public("FD001", "train"), 1000, seconds), 1000)
        )
        feeder.start()
        heard, longest, signalled = {}, 0.0, False
        with Reader.from_start(cluster, "bench", [topics.predictions]) as reader:
            while feeder.is_alive():
                for partition in {message.partition() for message in reader.fetch(0.05)}:
                    heard[partition] = time.monotonic()
                quiet = max(time.monotonic() - heard.get(partition, 0) for partition in range(PARTITIONS))
                if signalled:
                    longest = max(longest, quiet)
                elif signalled := quiet < 0.3:  # both workers are serving
                    victim.send_signal(how)
        if quiet > 1:
            raise RuntimeError("predictions had not resumed when the readings ran out")
    return longest


def restart(cluster: Cluster, topics: Topics) -> float:
    """Seconds from starting a worker, once the dead one's session has run out, until it has rebuilt every unit."""
    time.sleep(_SESSION_SECONDS)
    start = time.monotonic()
    with healthy_worker(cluster, topics, *MODEL):
        return time.monotonic() - start


def recovery(cluster: Cluster, _: Path) -> None:
    for how in (signal.SIGKILL, signal.SIGTERM):
        show(f"Silence after {how.name}", [silence(cluster, how) for _ in range(2)], "s", 1)
    with backlog(cluster, copies(public("FD001", "train"), 100_000, 6)) as topics:
        with healthy_worker(cluster, topics, *MODEL) as process:
            caught_up(cluster, topics)
            process.kill()
        show("Restoring 100,000 units", [restart(cluster, topics)], "s", 1)


def soak(cluster: Cluster, logs: Path) -> None:
    """1,000 units live life after life. One worker takes the first 2 million readings, and another the next 20."""
    readings = Readings.concat(list(copies(public("FD001", "train"), 1000, 200).batches()))
    with backlog(cluster, None) as topics:
        small = [
            ConfigEntry(name, str(2**26), incremental_operation=AlterConfigOpType.SET)
            for name in ("retention.bytes", "segment.bytes")
        ]
        for name in (topics.readings, topics.predictions):  # to spare the disk
            (future,) = cluster.admin.incremental_alter_configs(
                [ConfigResource("topic", name, incremental_configs=small)]
            ).values()
            future.result()
        producer, records = cluster.producer(), Records(topics.readings, readings.unit_ids(), encode_json(readings))
        for lives in (10, 100):
            with healthy_worker(cluster, topics, *MODEL) as process:
                for life in range(1, lives + 1):
                    send(producer, records)
                    producer.flush()
                    caught_up(cluster, topics)
                    if life % 10 == 0:
                        state = sum(
                            file.stat().st_size for file in logs.glob(f"{topics.state(topics.readings)}-?/*.log")
                        )
                        print(
                            f"| {life / 5:g} million | {process.memory_info().rss / 1e6:,.0f} MB |",
                            f"state topic {state / 1e6:,.0f} MB |",
                            flush=True,
                        )
                process.kill()
            show("Recovery", [restart(cluster, topics)], "s", 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["recovery", "soak"], default=["recovery", "soak"])
    configure_logs(verbose=False)
    for part in parser.parse_args().parts:
        with temporary_broker(lasting=True) as broker:
            {"recovery": recovery, "soak": soak}[part](Cluster(broker.bootstrap, quiet=True), broker.folder / "data")
