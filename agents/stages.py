"""What each agent does to a batch. These are plain blocking calls: `app` runs them as Faust agents."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import structlog

from ..bus.clients import Records
from ..bus.stream import Batch
from ..model.bundle import Bundle
from ..model.front import Front
from ..pipeline.steps import Graphs
from ..schemas.codec import Refusal
from ..schemas.errors import WearlineError
from ..schemas.topics import Topics
from .admission import Admission, refuse
from .graph_records import decode_graphs, encode_graphs
from .memory import Memory
from .roster import Roster

log = structlog.get_logger()


@dataclass
class Work:
    """One Faust event: a batch, and the columns that the last stage made of it."""

    batch: Batch
    rows: Any = None


class Stages:
    """The stages of one worker. `agents` holds "preprocess" and "graph", or "model", or all three."""

    def __init__(self, bundle: Bundle, agents: list[str], topics: Topics, partitions: int, device: str) -> None:
        self.topics = topics
        self.counts: Counter[str] = Counter()
        self.front, self.back = Front(bundle) if "graph" in agents else None, None
        if "model" in agents:
            from ..model.back import Back
            from ..model.devices import choose_device

            self.back = Back(bundle, chosen := choose_device(device), self.front.table if self.front else None)
            log.info("device chosen", device=str(chosen), model=bundle.tag)
        self.memory = Memory(bundle.digest, self.front, self.back)
        self._roster = Roster(self.memory.table, partitions)
        self._admission = Admission(bundle.profile, topics, self._roster, self.counts)
        self._encode = msgspec.json.Encoder().encode
        self.sequence: dict[str, Callable[[Work], None]]
        if self.front:
            self.sequence = {"preprocess": self.preprocess, "graph": self.graph} | (
                {"model": self.model} if self.back else {}
            )
        else:
            self.sequence = {"model": self.model_from_records}

    def preprocess(self, work: Work) -> None:
        assert self.front
        batch = work.batch
        decoded = self._admission.admit(batch)
        if batch.muted:
            work.rows = self.memory.replay(decoded.readings, batch.offset[decoded.message])
        else:
            self.memory.end_replay()
            work.rows, verdict = self.front.preprocess(decoded.readings)
            self._admission.account(batch, decoded, verdict)
        self._touch(batch, work.rows.names)
        batch.weight = max(len(batch.messages), len(decoded.readings) // 16)

    def graph(self, work: Work) -> None:
        assert self.front
        graphs = work.rows = self.front.assemble(work.rows)
        if self.back:
            return
        if work.batch.muted:
            graphs = graphs.only(self.memory.rebuilt(graphs))
        home = self._roster.homes(graphs.names)[graphs.unit]
        for partition in np.unique(home).tolist():
            records = encode_graphs(graphs.only(home == partition), self.memory.digest, work.batch.muted)
            work.batch.outputs.append(Records(self.topics.graphs, [None] * len(records), records, partition))

    def model(self, work: Work) -> None:
        self._run_model(work.batch, work.rows, work.batch.muted)
        self._send_details(work.batch)

    def model_from_records(self, work: Work) -> None:
        batch = work.batch
        if not batch.muted:
            self.memory.end_replay()
        for history, parts in self._decode_records(batch):
            graphs = Graphs.concat(parts)
            self._run_model(batch, graphs, history)
            self._touch(batch, graphs.names)
            batch.weight += len(graphs)
        self._send_details(batch)

    def _decode_records(self, batch: Batch) -> list[tuple[bool, list[Graphs]]]:
        """Consecutive records, grouped by whether they are only replayed."""
        groups: list[tuple[bool, list[Graphs]]] = []
        refusals = []
        for index, message in enumerate(batch.messages):
            try:
                record = decode_graphs(message.value())
                graphs = record.graphs()
            except (ValueError, TypeError) as error:
                refusals.append(Refusal(index, "malformed", f"not a graph record: {error}"[:300]))
                continue
            if record.bundle != self.memory.digest:
                if batch.muted:
                    continue
                raise WearlineError(
                    f"{self.topics.graphs} holds graphs made with the model {record.bundle[:6]}, and this worker has "
                    f"{self.memory.digest[:6]}: run a model worker with that one until they are done"
                )
            if batch.muted:
                graphs = graphs.only(self.memory.unseen(graphs, batch.offset[index]))
            history = batch.muted or record.history
            if not groups or groups[-1][0] != history:
                groups.append((history, []))
            groups[-1][1].append(graphs)
        if not batch.muted:
            refuse(batch, refusals, self.topics, self.counts)
        return groups

    def _run_model(self, batch: Batch, graphs: Graphs, history: bool) -> None:
        assert self.back
        if not len(graphs):
            return
        self._roster.note_steps(self.back.table.slots(graphs.names)[graphs.unit[~graphs.ended | graphs.failed]])
        if history:
            self.back.replay(graphs)
            return
        predictions, events, alarmed = self.back.predict(graphs)
        batch.outputs.append(Records(self.topics.predictions, predictions.units, list(map(self._encode, predictions))))
        self._publish(batch, self.topics.events, events)
        self._roster.file_by_home(alarmed, batch.urgent)
        self.counts.update(predictions=len(predictions), fault_events=len(events))

    def _send_details(self, batch: Batch) -> None:
        assert self.back
        if not batch.muted:
            self._publish(batch, self.topics.details, self.back.details(self._roster.take_details_due()))

    def _publish(self, batch: Batch, topic: str, messages: list[Any]) -> None:
        batch.outputs.append(Records(topic, [message.unit for message in messages], list(map(self._encode, messages))))

    def _touch(self, batch: Batch, units: list[str]) -> None:
        self._roster.file_by_home(self.memory.note_changes(units), batch.touched)
