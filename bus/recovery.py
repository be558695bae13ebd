"""Taking over partitions: fencing whoever had them, and reading back the state that they committed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, cast

import structlog
from confluent_kafka import Consumer, Producer, TopicPartition

from ..schemas.errors import WearlineError
from .clients import Reader, connect
from .cluster import TIMEOUT_SECONDS, Cluster, TopicInfo
from .ledger import CHECKPOINT_KEY, UNIT_KEY, Checkpoint, Ledger, Snapshot, decode

_RESTORED_AT_ONCE = 4096

log = structlog.get_logger()


class State(Protocol):
    """What a stage remembers of its units. To the bus it is opaque."""

    def clear(self) -> None: ...

    def snapshot(self, units: list[str]) -> list[bytes]: ...

    def restore(self, units: list[str], states: list[bytes], covers: list[int]) -> list[str]:
        """Returns the units whose state has to be rebuilt from the start of the log."""
        ...


@dataclass(frozen=True)
class Source:
    """A stage's input topic, and the names under which it keeps its progress."""

    topic: str
    state_topic: str
    group: str
    form: str
    """Which agents share this state. A worker of another form is refused."""
    accept_loss: bool = False
    """Whether to go on when retention has removed input that was never processed."""


def fence(cluster: Cluster, source: Source, partitions: list[int]) -> list[Producer]:
    """Takes both transactional ids of each partition, which ends any transaction left open under them.

    Returns two producers, to use in turn: an id's next transaction is refused until the broker has written the markers
    of its last, and librdkafka then waits 20 ms before it asks again.
    """

    def take(name: str) -> Producer:
        producer = cluster.producer({"transactional.id": name, "transaction.timeout.ms": 30_000})
        connect(producer, source.topic)
        producer.init_transactions(TIMEOUT_SECONDS)
        return producer

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(take, [f"{source.group}-{number}{turn}" for number in partitions for turn in "ab"]))[:2]


def recover(
    cluster: Cluster, source: Source, info: TopicInfo, consumer: Consumer, state: State, ledgers: dict[int, Ledger]
) -> Iterator[None]:
    """Fills `state` and `ledgers`, yielding often so that the caller can serve its group. Call it after `fence`."""
    partitions = list(ledgers)
    # This waits for any transaction that has sent its offsets, so the state topic's end lies beyond that one.
    committed = consumer.committed([TopicPartition(source.topic, p) for p in partitions], TIMEOUT_SECONDS)
    starts = {(source.state_topic, p): at for p, at in cluster.offsets(source.state_topic, partitions, False).items()}
    ends = {(source.state_topic, p): at for p, at in cluster.offsets(source.state_topic, partitions, True).items()}
    latest: dict[int, dict[bytes, bytes | None]] = {partition: {} for partition in partitions}
    if starts != ends:
        with Reader(cluster, source.group, starts) as reader:
            while not reader.reached(ends):
                for message in reader.fetch(0.02):
                    latest[cast(int, message.partition())][message.key() or b""] = message.value()
                yield
    first, end = cluster.offsets(source.topic, partitions, False), cluster.offsets(source.topic, partitions, True)
    for place in committed:
        partition, ledger = place.partition, ledgers[place.partition]
        ledger.next = ledger.position = first[partition]
        if value := latest[partition].pop(CHECKPOINT_KEY, None):
            checkpoint = decode(value, Checkpoint, source.state_topic)
            _check(checkpoint, source, info, partition, first[partition], end[partition])
            ledger.next = max(checkpoint.next, first[partition])
            ledger.position = max(checkpoint.replay_from, first[partition])
            ledger.written = checkpoint.next, checkpoint.replay_from
        elif place.offset > 0:
            raise WearlineError(
                f"{source.state_topic} has lost the state of partition {partition}: restore the topic, or delete the "
                f"group {source.group} to process {source.topic} again from its start"
            )
        for stale in _restore(source, state, latest.pop(partition)):
            if stale:
                ledger.position = first[partition]
                ledger.touch(stale, ledger.position)
            yield


def _restore(source: Source, state: State, records: dict[bytes, bytes | None]) -> Iterator[list[str]]:
    keys = [key for key, value in records.items() if value and key.startswith(UNIT_KEY)]
    for start in range(0, len(keys), _RESTORED_AT_ONCE):
        some = keys[start : start + _RESTORED_AT_ONCE]
        snapshots = [decode(records.pop(key) or b"", Snapshot, source.state_topic) for key in some]
        units = [key.removeprefix(UNIT_KEY).decode() for key in some]
        yield state.restore(units, [each.state for each in snapshots], [each.covers for each in snapshots])


def _check(checkpoint: Checkpoint, source: Source, info: TopicInfo, partition: int, first: int, end: int) -> None:
    if checkpoint.form != source.form:
        raise WearlineError(
            f"these topics belong to workers with --agents {checkpoint.form}: run the same, or use another --prefix"
        )
    if checkpoint.partitions != info.partitions:
        raise WearlineError(
            f"{source.topic} has {info.partitions} partitions, but its state was made for {checkpoint.partitions}: "
            "copy the readings to a new --prefix"
        )
    if checkpoint.topic_id != info.id or checkpoint.next > end:
        raise WearlineError(
            f"{source.topic} was deleted or cut short since its state was stored: use another --prefix, or delete "
            f"{source.state_topic} and the group {source.group}"
        )
    if checkpoint.replay_from < first:
        if not source.accept_loss:
            raise WearlineError(
                f"{source.topic} no longer holds offsets {checkpoint.replay_from} to {first - 1} of partition "
                f"{partition}, which are still needed: raise its retention, then restart with --accept-loss"
            )
        log.warning("input lost", topic=source.topic, partition=partition, offsets=first - checkpoint.replay_from)
