"""Plays a data set onto `sensor.readings`, as its units' gateways would."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from confluent_kafka import KafkaError, Message

from ..bus.clients import Reader, Records, connect, send, topic_offsets
from ..bus.cluster import Cluster
from ..datasets.dataset import Dataset
from ..schemas import limits
from ..schemas.codec import encode_json
from ..schemas.errors import WearlineError
from ..schemas.frames import CONTENT_TYPE, encode_frame
from ..schemas.readings import Readings
from ..schemas.topics import PARTITIONS, Topics

SOURCE_HEADER = "wearline-source"
_TICK_SECONDS = 0.005
_INSPECTED = 200
"""How many messages at each end of a partition are checked for another source's."""


def replay(
    cluster: Cluster,
    topics: Topics,
    dataset: Dataset,
    rate: float | None = None,
    frames: bool | None = None,
    on_sent: Callable[[Readings], None] = lambda _: None,
) -> None:
    """Returns once Kafka has every reading. `rate` is in readings a second. High-rate fleets default to `frames`."""
    cluster.create_missing({topics.readings: topics.settings()[topics.readings]}, PARTITIONS)
    source = (SOURCE_HEADER, (dataset.title if dataset.own else dataset.profile.name).encode())
    _refuse_other_sources(cluster, topics, source)
    failures: list[KafkaError] = []
    producer = cluster.producer(
        {
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            "message.timeout.ms": 60_000,
        }
    )
    connect(producer, topics.readings)

    def check() -> None:
        if failures:
            raise WearlineError(f"Kafka did not take a reading ({cluster.redact(failures[0].str())}): check the broker")

    frames, timestamps = dataset.high_rate if frames is None else frames, dataset.profile.timestamps
    for batch in _paced(dataset.batches(), rate) if rate else dataset.batches():
        if frames and not batch.event.any():
            parts = list(_frame_parts(batch))
            keys, headers = [part.names[part.unit[0]] for part in parts], [source, CONTENT_TYPE]
            records = Records(
                topics.readings, keys, [encode_frame(part, timestamps) for part in parts], headers=headers
            )
        else:
            records = Records(topics.readings, batch.unit_ids(), encode_json(batch, timestamps), headers=[source])
        on_sent(batch)
        send(producer, records)
        producer.poll(0)
        check()
    while producer.flush(0.2):
        check()
    check()


def _frame_parts(batch: Readings) -> Iterator[Readings]:
    """Each unit's rows, in pieces that fit a message."""
    most = min(
        limits.FRAME_ROWS, (limits.MESSAGE_BYTES - 200 * len(batch.channels) - 2000) // (batch.values[0].nbytes + 25)
    )
    order = np.argsort(batch.unit, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(batch.unit[order])) + 1):
        for start in range(0, len(rows), most):
            yield batch.take(rows[start : start + most])


def _paced(batches: Iterator[Readings], rate: float) -> Iterator[Readings]:
    """Cuts batches so that each row leaves when it is due. Events do not count."""
    start, sent = None, 0
    for batch in batches:
        if not batch.channels:
            yield batch
            continue
        start, done = start or time.monotonic(), 0
        while done < len(batch):
            due = min(int((time.monotonic() - start) * rate) + 1 - sent, len(batch) - done)
            if due > 0:
                yield batch.take(slice(done, done + due))
                done, sent = done + due, sent + due
            time.sleep(max(_TICK_SECONDS, start + sent / rate - time.monotonic()) if done < len(batch) else 0)


def _refuse_other_sources(cluster: Cluster, topics: Topics, source: tuple[str, bytes]) -> None:
    """A replay resets the clocks of the units that it names, so it must never land among a live fleet's readings."""
    first, ends = topic_offsets(cluster, [topics.readings], False), topic_offsets(cluster, [topics.readings], True)
    if first == ends:
        return
    heads = first, {place: min(at + _INSPECTED, ends[place]) for place, at in first.items()}
    tails = {place: max(at - _INSPECTED, first[place]) for place, at in ends.items()}, ends
    for starts, stops in (heads, tails):
        with Reader(cluster, topics.prefix + "wearline-replay", starts) as reader:
            while not reader.reached(stops):
                if any(source not in (headers or ()) for headers in map(Message.headers, reader.fetch(0.05))):
                    raise WearlineError(
                        f"{topics.readings} holds readings that no replay of {source[1].decode()} sent, and a replay "
                        "would reset their units: give this one its own --prefix"
                    )
