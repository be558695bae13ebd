"""The exactly-once loop: fetch a batch, then commit its outputs, its state and its offsets as one."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import structlog
from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from ..schemas.columns import Array
from ..schemas.errors import WearlineError
from .clients import FORBIDDEN, Records, fetch, send
from .cluster import TIMEOUT_SECONDS, Cluster
from .ledger import CHECKPOINT_KEY, UNIT_KEY, VERSION, Checkpoint, Ledger, Snapshot
from .recovery import Source, State, fence, recover

STEPS_PER_SNAPSHOT = 32
IDLE_SNAPSHOTS = 2000
_OVERLAPPED_STEPS = 1000
"""A smaller batch is quicker to process than to commit, so one fetched during a commit would only grow stale."""
_PERMANENT = (*FORBIDDEN, KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_TRANSACTION_TIMEOUT)

log = structlog.get_logger()


@dataclass
class Batch:
    """Messages in order within each partition, and what the stages make of them."""

    messages: list[Message]
    partition: Array
    offset: Array
    muted: bool
    """The messages' outputs were committed before: they are replayed only to rebuild state."""
    fetched_at: float = field(default_factory=time.monotonic)
    outputs: list[Records] = field(default_factory=list)
    touched: dict[int, list[str]] = field(default_factory=dict)
    """By partition, the units whose state changed. One that was named since its last snapshot need not be again."""
    urgent: dict[int, list[str]] = field(default_factory=dict)
    """By partition, the units that must be saved with this very batch."""
    weight: int = 0
    """How much work replaying the batch would be, in model steps. It sets how many units are saved."""


class Stream:
    """Each input message takes effect once, however workers die, stall or come and go.

    A batch's outputs, dead letters, snapshots and offsets share one transaction. On any doubt (a rebalance, an abort,
    being fenced) memory is dropped and rebuilt from what was committed. No partition is served live until all of this
    worker's have been rebuilt. One thread calls `poll` and `commit` in turn; a large batch's commit overlaps the next.
    """

    def __init__(self, cluster: Cluster, source: Source, state: State) -> None:
        self.cluster, self.source, self.state = cluster, source, state
        self.partitions = 0
        """Of the whole topic."""
        self.committed: dict[int, int] = {}
        """The next offset of each of this worker's partitions."""
        self._topic_id = ""
        self._assigned: list[int] | None = None
        self._ledgers: dict[int, Ledger] = {}
        self._recovery: Iterator[None] | None = None
        self._producers: list[Producer] = []
        self._membership: Any = None
        self._committer = ThreadPoolExecutor(1, "commit")
        self._in_flight: Future[None] | None = None
        self._keeping_up = False
        self._consumer = cluster.consumer(source.group)
        self._consumer.subscribe([source.topic], self._on_assign, self._on_revoke, self._on_revoke)

    @property
    def live(self) -> bool:
        """Whether this worker has joined its group and rebuilt all that it was given."""
        rebuilding = self._recovery is not None or any(ledger.replaying for ledger in list(self._ledgers.values()))
        return self._assigned is not None and not rebuilding

    def poll(self, timeout: float) -> Batch | None:
        """The next batch, which may be empty, or None while there is no partition to serve."""
        try:
            if self._in_flight is not None and (self._in_flight.done() or self._keeping_up):
                self._settle()
            if self._recovery is not None:
                fetch(self._consumer, 0)  # nothing is assigned yet; this serves the group
                if self._recovery is not None and next(self._recovery, True):
                    self._recovery = None
                return None
            return self._fetch(timeout)
        except KafkaException as error:
            self._start_over(error)
            return None

    def commit(self, batch: Batch) -> None:
        """Call this for every batch, before the next `poll`."""
        for partition, units in batch.touched.items():
            self._ledgers[partition].touch(units, int(batch.offset[batch.partition == partition][0]))
        records = batch.outputs if batch.muted else batch.outputs + self._snapshots(batch)
        if batch.muted and self.live:
            self._seek(list(self._ledgers))
            log.info("recovered", topic=self.source.topic, partitions=list(self._ledgers))
        if not any(each.values for each in records):
            return
        try:
            self._settle()
            self._producers.reverse()
            producer = self._producers[0]
            producer.begin_transaction()
            for each in records:
                send(producer, each)
        except KafkaException as error:
            self._start_over(error)
            return
        self._keeping_up = batch.weight < _OVERLAPPED_STEPS
        offsets = {partition: ledger.next for partition, ledger in self._ledgers.items()}
        self._in_flight = self._committer.submit(self._finish, producer, offsets, self._membership)

    def lag(self) -> int:
        """How many offsets this worker's partitions are ahead of its commits, as of its last fetch."""
        ends = {
            p: self._consumer.get_watermark_offsets(TopicPartition(self.source.topic, p), cached=True)
            for p in self.committed
        }
        return sum(max(end[1] - self.committed.get(p, end[1]), 0) for p, end in ends.items() if end)

    def close(self) -> None:
        """Leaves the group, so that another worker takes over at once."""
        self._drop()
        self._consumer.close()
        self._committer.shutdown()

    def _fetch(self, timeout: float) -> Batch | None:
        ledgers = self._ledgers
        muted = not self.live
        messages = fetch(self._consumer, 0.02 if muted and ledgers else timeout)
        if ledgers is not self._ledgers or not ledgers:  # a rebalance came between
            return None
        partition = np.fromiter(map(Message.partition, messages), np.int32, len(messages))
        offset = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        for place in self._consumer.position([TopicPartition(self.source.topic, p) for p in ledgers]):
            ledger = ledgers[place.partition]
            ledger.position = max(ledger.position, min(place.offset, ledger.next) if muted else place.offset)
        if not muted:
            return Batch(messages, partition, offset, muted)
        # Partitions that are done are not paused: librdkafka may never resume one that is assigned anew.
        old = offset < np.array([ledgers[p].next if p in ledgers else 0 for p in range(self.partitions)])[partition]
        return Batch([messages[index] for index in np.flatnonzero(old)], partition[old], offset[old], muted)

    def _snapshots(self, batch: Batch) -> list[Records]:
        records = []
        for partition, ledger in self._ledgers.items():
            ledger.next = ledger.position
            share = np.count_nonzero(batch.partition == partition) / max(len(batch.messages), 1)
            ledger.earned += share * batch.weight / STEPS_PER_SNAPSHOT if batch.messages else IDLE_SNAPSHOTS
            units = ledger.due(batch.urgent.get(partition, []))
            if not units and ledger.progress() == ledger.written:
                continue
            ledger.written = ledger.progress()
            saved: list[msgspec.Struct] = [
                Snapshot(VERSION, ledger.position, each) for each in self.state.snapshot(units)
            ]
            saved.append(Checkpoint(VERSION, *ledger.written, self.partitions, self._topic_id, self.source.form))
            keys = [UNIT_KEY + unit.encode() for unit in units] + [CHECKPOINT_KEY]
            records.append(Records(self.source.state_topic, keys, list(map(msgspec.msgpack.encode, saved)), partition))
        return records

    def _finish(self, producer: Producer, offsets: dict[int, int], membership: Any) -> None:
        """Sending offsets with the group's generation is what stops a worker that has lost its partitions."""
        places = [TopicPartition(self.source.topic, partition, offset) for partition, offset in offsets.items()]
        producer.send_offsets_to_transaction(places, membership, TIMEOUT_SECONDS)
        producer.commit_transaction(TIMEOUT_SECONDS)
        self.committed = offsets

    def _settle(self) -> None:
        in_flight, self._in_flight = self._in_flight, None
        if in_flight is not None:
            in_flight.result()

    def _take_over(self, partitions: list[int]) -> Iterator[None]:
        source = self.source
        topics = self.cluster.describe([source.topic, source.state_topic])
        if len(topics) < 2:
            raise WearlineError(f"{source.topic} or its state topic was deleted: restart the worker")
        self._topic_id, self.partitions = topics[source.topic]
        if self.partitions != topics[source.state_topic].partitions:
            raise WearlineError(
                f"{source.topic} has {self.partitions} partitions and {source.state_topic} has "
                f"{topics[source.state_topic].partitions}, so units would lose their state: "
                "copy the readings to a new --prefix"
            )
        self._producers = fence(self.cluster, source, partitions)
        ledgers = {partition: Ledger() for partition in partitions}
        yield from recover(self.cluster, source, topics[source.topic], self._consumer, self.state, ledgers)
        self._ledgers = ledgers
        self.committed = {partition: ledger.next for partition, ledger in ledgers.items()}
        self._seek([partition for partition, ledger in ledgers.items() if ledger.replaying] or partitions)
        log.info(
            "assigned",
            topic=source.topic,
            partitions=partitions,
            replaying=sum(e.next - e.position for e in ledgers.values()),
        )

    def _seek(self, partitions: list[int]) -> None:
        self._consumer.assign([TopicPartition(self.source.topic, p, self._ledgers[p].position) for p in partitions])

    def _on_assign(self, _: object, places: list[TopicPartition]) -> None:
        self._drop()
        self._consumer.assign([])
        self._assigned = sorted(place.partition for place in places)
        self._membership = self._consumer.consumer_group_metadata()
        self._recovery = self._take_over(self._assigned) if self._assigned else None

    def _on_revoke(self, *_: object) -> None:
        self._drop()
        self._assigned = None

    def _start_over(self, error: KafkaException) -> None:
        cause = self.cluster.redact(error.args[0].str())
        if error.args[0].code() in _PERMANENT:
            raise WearlineError(f"Kafka refused the worker ({cause}): docs/operations.md lists what it needs") from None
        log.warning("starting over from the last commit", cause=cause)
        self._drop()
        time.sleep(0.2)
        if self._assigned:
            self._consumer.assign([])
            self._recovery = self._take_over(self._assigned)

    def _drop(self) -> None:
        with suppress(KafkaException):
            self._settle()
        for producer in self._producers:
            with suppress(KafkaException):  # there may be no transaction to abort
                producer.abort_transaction(2)
        self._producers, self._recovery = [], None
        self._ledgers, self.committed = {}, {}
        self.state.clear()
