"""A worker's figures, for Prometheus. They are gathered when asked for, so they cost the stream nothing."""

from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..schemas.messages import Reason
from .worker import Worker

_COUNTS = {
    "readings": "Readings taken in",
    "predictions": "Predictions made",
    "fault_events": "Fault events made",
    "repeats": "Readings and events dropped as repeats",
    "forwarded": "Messages sent on to their unit's own partition",
}


class Metrics(Collector):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def collect(self) -> Iterable[Metric]:
        stages, stream = self._worker.stages, self._worker.stream
        if not (stages and stream):
            return
        for name, meaning in _COUNTS.items():
            yield CounterMetricFamily(f"wearline_{name}", meaning, stages.counts[name])
        letters = CounterMetricFamily("wearline_dead_letters", "Messages refused", labels=["reason"])
        for reason in Reason.__args__:
            letters.add_metric([reason], stages.counts[f"dead_letters.{reason}"])
        yield letters
        yield GaugeMetricFamily("wearline_lag", "Input offsets not yet committed", stream.lag())
        yield GaugeMetricFamily("wearline_live_units", "Units in memory", len(stages.memory.table))
        yield from self._worker.latency.collect()
        if not stages.back:
            return
        yield GaugeMetricFamily("wearline_open_alarms", "Units with an open alarm", stages.back.open_alarms)
        drift = GaugeMetricFamily("wearline_drift", "Standard deviations from the training mean", labels=["channel"])
        for channel, mean in stages.back.drift.items():
            drift.add_metric([channel], mean)
        yield drift
        error = stages.back.live_error
        yield GaugeMetricFamily("wearline_failures", "Failures reported of this worker's units", error.failures)
        if error.predictions:
            rmse = (error.squares / error.predictions) ** 0.5
            yield GaugeMetricFamily("wearline_live_rmse", "Error of the predictions before those failures", rmse)
