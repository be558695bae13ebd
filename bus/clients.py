"""Sending and fetching in batches, and reading topics outside any consumer group."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from ..schemas.errors import WearlineError
from .cluster import TIMEOUT_SECONDS, Cluster

BATCH_MESSAGES = 8192
ANY_PARTITION = -1
FORBIDDEN = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)


class Records(NamedTuple):
    """Messages for one topic. Unless `partition` is given, each goes where its key belongs."""

    topic: str
    keys: Sequence[Any]
    values: Sequence[bytes | None]
    partition: int = ANY_PARTITION
    headers: Any = None


def connect(producer: Producer, topic: str) -> None:
    """Spares a new producer 500 ms: it asks for its id on that timer, or when a known broker answers."""
    for _ in ("the bootstrap address", "a broker"):
        producer.list_topics(topic, TIMEOUT_SECONDS)


def send(producer: Producer, records: Records) -> None:
    """Queues the messages, waiting whenever the producer's queue is full."""
    produce, topic, partition = producer.produce, records.topic, records.partition
    extra = {"headers": records.headers} if records.headers else {}
    for key, value in zip(records.keys, records.values, strict=True):
        while True:
            try:
                produce(topic, value, key, partition, **extra)
                break
            except BufferError:
                producer.poll(0.01)


def fetch(consumer: Consumer, timeout: float, most: int = BATCH_MESSAGES) -> list[Message]:
    """What has arrived, as soon as anything has. `consume` alone would wait out the whole timeout."""
    first = consumer.poll(timeout)
    if first is None:
        return []
    messages = [first, *consumer.consume(most - 1, 0)]
    if not any(map(Message.error, messages)):
        return messages
    for message in messages:
        if (error := message.error()) is None:
            continue
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise WearlineError(
                f"{message.topic()} no longer holds the next messages of partition {message.partition()}: "
                "raise its retention, then restart with --accept-loss"
            )
        if error.fatal() or error.code() in FORBIDDEN:
            raise KafkaException(error)
    return [message for message in messages if message.error() is None]


def decoded[Kind](values: Iterable[bytes | None], kind: type[Kind]) -> list[Kind]:
    """Those of the JSON messages that are of this kind. Anyone may have written to a topic."""
    found, decode = [], msgspec.json.Decoder(kind).decode
    for value in values:
        try:  # noqa: SIM105 - `suppress` would double the cost
            found.append(decode(value or b""))
        except (ValueError, RecursionError):
            pass
    return found


class Reader:
    """Reads committed messages from the given offsets, by topic and partition. It joins no group."""

    def __init__(
        self, cluster: Cluster, group: str, offsets: Mapping[tuple[str, int], int], strict: bool = False
    ) -> None:
        """If `strict`, an offset that retention has removed is an error. Otherwise it reads from the earliest."""
        self._start = dict(offsets)
        self._consumer = cluster.consumer(group, {} if strict else {"auto.offset.reset": "earliest"})
        self._consumer.assign([TopicPartition(*place, offset) for place, offset in offsets.items()])

    @classmethod
    def from_start(cls, cluster: Cluster, group: str, topics: Iterable[str]) -> Self:
        return cls(cluster, group, topic_offsets(cluster, topics, end=False))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fetch(self, timeout: float) -> list[Message]:
        return fetch(self._consumer, timeout)

    def positions(self) -> dict[tuple[str, int], int]:
        """The next offset of each partition. Unlike the last message's offset, it also passes transaction markers."""
        found = self._consumer.position([TopicPartition(*place) for place in self._start])
        return {(at.topic, at.partition): max(at.offset, self._start[at.topic, at.partition]) for at in found}

    def reached(self, ends: Mapping[tuple[str, int], int]) -> bool:
        positions = self.positions()
        return all(positions[place] >= end for place, end in ends.items())

    def close(self) -> None:
        self._consumer.close()


def topic_offsets(
    cluster: Cluster, topics: Iterable[str], end: bool, committed: bool = False
) -> dict[tuple[str, int], int]:
    """As `Cluster.offsets`, for every partition of those topics that exist."""
    return {
        (name, partition): offset
        for name, info in cluster.describe(topics).items()
        for partition, offset in cluster.offsets(name, range(info.partitions), end, committed).items()
    }


def read_all(cluster: Cluster, group: str, topic: str) -> list[Message]:
    """Every committed message that the topic holds now."""
    starts, ends = topic_offsets(cluster, [topic], end=False), topic_offsets(cluster, [topic], end=True)
    messages: list[Message] = []
    with Reader(cluster, group, starts) as reader:
        while not reader.reached(ends):
            messages += reader.fetch(0.05)
    return messages
