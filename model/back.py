"""The second half of the composition: from graphs to predictions, fault events and details."""

from typing import NamedTuple

import numpy as np
import torch

from ..pipeline import alarms, hindsight
from ..pipeline.state import Field, UnitTable
from ..pipeline.steps import Graphs
from ..schemas.columns import Array
from ..schemas.messages import FaultEvent, LiveError, UnitDetails
from .architectures import restore_network
from .bundle import Bundle
from .composer import Composer, Figures, Predictions
from .runner import Runner
from .saved import SavedBack

_LIFE, _TIME, _RUL = range(3)
_BODY = ["latest", "values", "drift", *hindsight.FIELDS]


class Results(NamedTuple):
    predictions: Predictions
    events: list[FaultEvent]
    alarmed: Array
    """Slots of the units whose alarm state changed. They must be saved with these results."""


class Back:
    def __init__(self, bundle: Bundle, device: torch.device, table: UnitTable | None = None) -> None:
        """`table` is the other half's, where both are in one process."""
        self._bundle, self._composer = bundle, Composer(bundle)
        self.runner = Runner(restore_network(bundle), bundle.design, device)
        inputs = Field((len(bundle.profile.inputs),), np.float32)
        latest = {"latest": Field((3,), np.float64), "values": inputs, "drift": inputs}
        self.table = (UnitTable({}) if table is None else table).include(alarms.FIELDS | hindsight.FIELDS | latest)

    @property
    def open_alarms(self) -> int:
        table = self.table
        return int(np.count_nonzero(table["alarm"][: len(table), alarms.LEVEL]))

    @property
    def drift(self) -> dict[str, float]:
        """For each input, the units' mean distance from the training mean, in standard deviations."""
        table = self.table
        drift, seen = (table[key][: len(table)] for key in ("drift", "latest"))
        count = min(len(drift), len(seen))  # another thread may be growing the table
        means = drift[:count].sum(axis=0, dtype=np.float64) / max(np.count_nonzero(seen[:count, _LIFE]), 1)
        return {channel.name: mean for channel, mean in zip(self._bundle.profile.inputs, means.tolist(), strict=True)}

    @property
    def live_error(self) -> LiveError:
        table = self.table
        failures, predictions, squares = table["errors"][: len(table)].sum(axis=0).tolist()
        return LiveError(int(failures), int(predictions), squares)

    def predict(self, graphs: Graphs) -> Results:
        units = self.table.slots(graphs.names)
        slots = units[graphs.unit]
        figures = self._composer.figures(self.runner.run(slots, graphs))
        before = self.table["alarm"][units]
        horizons_left = figures.rul / self._bundle.profile.horizon
        change, level = alarms.update(
            self.table, slots, graphs.ended, figures.probability, horizons_left, self._bundle.alarms
        )
        events = [
            self._composer.event(
                graphs, figures, row, change[row], level[row], self._rul_at(slots, graphs, figures, row)
            )
            for row in np.flatnonzero(change).tolist()
        ]
        self._remember(slots, graphs, figures)
        alarmed = units[(before != self.table["alarm"][units]).any(axis=1)]
        return Results(self._composer.predictions(graphs, figures), events, alarmed)

    def replay(self, graphs: Graphs) -> None:
        """Moves the network's state on and leaves alarms alone: the last bits of a result vary with its batch."""
        slots = self.table.slots(graphs.names)[graphs.unit]
        self._remember(slots, graphs, self._composer.figures(self.runner.run(slots, graphs)))

    def details(self, slots: Array) -> list[UnitDetails]:
        """For those of the units that have had a step."""
        slots = slots[self.table["latest"][slots, _LIFE] > 0]
        return self._composer.details(self.table, slots, self.runner.adjacency(slots)) if len(slots) else []

    def save(self, units: list[str]) -> list[SavedBack]:
        slots = self.table.slots(units)
        states = [state.tobytes() for state in self.runner.read(slots)]
        return list(map(SavedBack, self.table.dump(slots, ["alarm"]), self.table.dump(slots, _BODY), states))

    def load(self, units: list[str], saved: list[SavedBack]) -> None:
        slots = self.load_alarms(units, saved)
        self.table.load(slots, _BODY, [each.body for each in saved])
        states = np.frombuffer(bytearray().join(each.network for each in saved), np.float32)
        self.runner.write(slots, states.reshape(len(units), self.runner.network.state_size))

    def load_alarms(self, units: list[str], saved: list[SavedBack]) -> Array:
        slots = self.table.slots(units)
        self.table.load(slots, ["alarm"], [each.alarm for each in saved])
        return slots

    def _rul_at(self, slots: Array, graphs: Graphs, figures: Figures, row: int) -> float:
        """For the end of a life, the unit's last prediction."""
        if not graphs.ended[row]:
            return float(figures.rul[row])
        earlier = np.flatnonzero((slots[:row] == slots[row]) & ~graphs.ended[:row])
        return float(figures.rul[earlier[-1]] if len(earlier) else self.table["latest"][slots[row], _RUL])

    def _remember(self, slots: Array, graphs: Graphs, figures: Figures) -> None:
        hindsight.update(self.table, slots, graphs, figures.rul, self._bundle.profile)
        steps = np.flatnonzero(~graphs.ended)
        last = np.full(len(graphs.names), -1)
        np.maximum.at(last, graphs.unit[steps], steps)
        rows = last[last >= 0]
        self.table["latest"][slots[rows]] = np.stack([graphs.life[rows], graphs.time[rows], figures.rul[rows]], axis=1)
        self.table["values"][slots[rows]] = graphs.values[rows]
        self.table["drift"][slots[rows]] = graphs.features[rows, :, 0] + graphs.features[rows, :, 2]
