"""What a reading costs in each stage of a worker, in CPU time, with all of them on one thread."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from rig import backlog

from wearline.agents.stages import Stages, Work
from wearline.bus.cluster import Cluster
from wearline.bus.recovery import Source
from wearline.bus.stream import Stream
from wearline.datasets.dataset import Dataset
from wearline.model.bundle import Bundle

WHOLE = ["preprocess", "graph", "model"]


def costs(cluster: Cluster, dataset: Dataset, model: str) -> dict[str, float]:
    """In microseconds, leaving out the first tenth of the readings."""
    spent: Counter[str] = Counter()

    def timed(name: str, call: Callable[..., Any], *arguments: Any) -> Any:
        start = time.thread_time_ns()
        result = call(*arguments)
        spent[name] += time.thread_time_ns() - start
        return result

    with backlog(cluster, dataset) as topics:
        stages, topic, warm = Stages(Bundle.load(model), WHOLE, topics, 4, "cpu"), topics.readings, 0
        stream = Stream(
            cluster, Source(topic, topics.state(topic), topics.group(topic), ",".join(WHOLE)), stages.memory
        )
        assert stages.back
        step, stages.back.runner.threads = stages.back.runner.step, 1
        stages.back.runner.step = lambda *tensors: timed("network", step, *tensors)
        while stages.counts["readings"] < dataset.rows:
            if stages.counts["readings"] < dataset.rows / 10:
                warm = stages.counts["readings"]
                spent.clear()
            if batch := timed("fetch", stream.poll, 0.1):
                work = Work(batch)
                for name, stage in stages.sequence.items():
                    timed(name, stage, work)
                timed("commit", stream.commit, batch)
        stream.close()
    parts = {
        "Fetching": spent["fetch"],
        "Decoding, ordering and cleaning": spent["preprocess"],
        "Graph features": spent["graph"],
        "The network": spent["network"],
        "Alarms, intervals and encoding": spent["model"] - spent["network"],
        "Snapshots and sending": spent["commit"],
    }
    return {name: nanoseconds / 1000 / (dataset.rows - warm) for name, nanoseconds in parts.items()}
