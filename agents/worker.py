"""One process's agents and sink, each on a thread of its own."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prometheus_client import Histogram

from ..bus.clients import topic_offsets
from ..bus.cluster import Cluster
from ..bus.recovery import Source
from ..bus.stream import Batch, Stream
from ..model.bundle import Bundle
from ..schemas.errors import WearlineError
from ..schemas.topics import PARTITIONS, Topics
from .sink import Sink
from .stages import Stages

AGENTS = ("preprocess", "graph", "model", "sink")


@dataclass(frozen=True)
class Options:
    agents: tuple[str, ...] = AGENTS
    device: str = "auto"
    out: Path | None = None
    partitions: int = PARTITIONS
    accept_loss: bool = False

    def __post_init__(self) -> None:
        if not self.agents or set(self.agents) - set(AGENTS):
            raise WearlineError(f"--agents takes some of {','.join(AGENTS)}")
        if ("preprocess" in self.agents) != ("graph" in self.agents):
            raise WearlineError("preprocess and graph share their state: give --agents both or neither")
        if "sink" in self.agents and self.out is None:
            raise WearlineError("the sink needs a folder: give --out DIR")

    @property
    def stages(self) -> list[str]:
        return [name for name in AGENTS[:3] if name in self.agents]


class Worker:
    """Runs from entering the context to leaving it. `check` raises whatever has stopped one of its threads."""

    def __init__(self, cluster: Cluster, topics: Topics, bundle: Bundle | None, options: Options) -> None:
        if options.stages and bundle is None:
            raise WearlineError("these agents need a model: give --model")
        self.cluster, self.topics, self.options = cluster, topics, options
        self.stop = threading.Event()
        self.stream: Stream | None = None
        self.sink: Sink | None = None
        self.busy: list[float] = []
        """When the first batch of messages was fetched, and when the latest was handed to Kafka."""
        self.latency = Histogram(
            "wearline_latency_seconds", "Age of a batch's first message when its outputs are sent", registry=None
        )
        self._threads: list[threading.Thread] = []
        self._errors: list[BaseException] = []
        found = cluster.create_missing(topics.settings(split=0 < len(options.stages) < 3), options.partitions)
        self.stages = None
        if bundle and options.stages:
            self.stages = Stages(bundle, options.stages, topics, found[topics.readings].partitions, options.device)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self._join)
            if self.options.out and "sink" in self.options.agents:
                self.sink = Sink(self.cluster, self.topics, self.options.out, self.options.accept_loss)
                self._start(self._drain_to_files)
            if self.stages:
                topic = self.topics.readings if self.stages.front else self.topics.graphs
                form = ",".join(self.options.stages)
                source = Source(
                    topic, self.topics.state(topic), self.topics.group(topic), form, self.options.accept_loss
                )
                self.stream = Stream(self.cluster, source, self.stages.memory)
                self._start(self._serve)
            stack.pop_all()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._join()
        if failure is None:
            self.check()

    @property
    def healthy(self) -> bool:
        return bool(self._threads) and not self.stop.is_set() and (self.stream.live if self.stream else not self.stages)

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]

    def wait(self, done: Callable[[], bool]) -> None:
        while not done():
            self.stop.wait(0.01)
            self.check()

    def wait_until_stopped(self) -> None:
        """In short waits: signal handlers run on the main thread, which sleeps on if another took the signal."""
        while not self.stop.wait(0.25):
            pass

    def drain(self) -> None:
        """Returns once all that is on the topics now has gone through. This worker must have every partition."""
        stream, sink = self.stream, self.sink
        while stream:
            ends = topic_offsets(self.cluster, [stream.source.topic], end=True)
            self._reach(ends, lambda: {(stream.source.topic, p): at for p, at in stream.committed.items()})
            if ends == topic_offsets(self.cluster, [stream.source.topic], end=True):  # else some were forwarded
                break
        if sink:
            self._reach(
                topic_offsets(self.cluster, [self.topics.predictions, self.topics.events], True), lambda: sink.positions
            )

    def _reach(
        self, ends: Mapping[tuple[str, int], int], positions: Callable[[], Mapping[tuple[str, int], int]]
    ) -> None:
        self.wait(lambda: all(positions().get(place, -1) >= end for place, end in ends.items()))

    def _serve(self) -> None:
        assert self.stream and self.stages
        try:
            from .app import serve

            asyncio.run(serve(self.stream, self.stages, self.stop, self._observe))
        finally:
            self.stream.close()

    def _observe(self, batch: Batch) -> None:
        if batch.messages and not batch.muted:
            self.busy = [self.busy[0] if self.busy else batch.fetched_at, time.monotonic()]
            self.latency.observe(max(time.time() - batch.messages[0].timestamp()[1] / 1000, 0))

    def _drain_to_files(self) -> None:
        assert self.sink
        with self.sink:
            while not self.stop.is_set():
                self.sink.step(0.25)

    def _start(self, job: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                job()
            except BaseException as error:
                self._errors.append(error)
                self.stop.set()

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()

    def _join(self) -> None:
        self.stop.set()
        for thread in self._threads:
            thread.join()
