"""The first half of the composition: from readings to graphs. It needs no weights, and so no torch."""

import numpy as np

from ..pipeline import ordering
from ..pipeline.state import Field, UnitTable
from ..pipeline.steps import PARTIAL_HISTORY, Cleaned, Graphs
from ..schemas.columns import Array
from ..schemas.readings import Readings
from .bundle import Bundle, graph_builder
from .saved import SavedFront


class Front:
    def __init__(self, bundle: Bundle) -> None:
        self._intake, self._cleaning = bundle.intake(), bundle.cleaning
        self._builder = graph_builder(bundle.design, bundle.cleaning)
        fields = self._intake.fields | self._cleaning.fields | self._builder.fields
        self.table = UnitTable(fields | {"partial_life": Field((), np.int32)})
        self._body = [key for key in self.table.fields if key != "clock"]

    def preprocess(self, readings: Readings) -> tuple[Cleaned, Array]:
        """The steps that the readings complete, and each reading's verdict (see `pipeline.ordering`)."""
        steps, verdict = self._intake.step(self.table, readings)
        cleaned = self._cleaning.step(self.table, steps)
        slots = self.table.slots(cleaned.names)[cleaned.unit]
        cleaned.status[self.table["partial_life"][slots] == cleaned.life] = PARTIAL_HISTORY
        return cleaned, verdict

    def assemble(self, cleaned: Cleaned) -> Graphs:
        return self._builder.step(self.table, cleaned)

    def save(self, units: list[str]) -> list[SavedFront]:
        slots = self.table.slots(units)
        facts = [self.table.facts.get(unit, {}) for unit in units]
        return list(map(SavedFront, self.table.dump(slots, ["clock"]), facts, self.table.dump(slots, self._body)))

    def load(self, units: list[str], saved: list[SavedFront]) -> None:
        slots = self.table.slots(units)
        self.table.load(slots, ["clock"], [each.clock for each in saved])
        self.table.load(slots, self._body, [each.body for each in saved])
        self.table.facts |= {unit: each.facts for unit, each in zip(units, saved, strict=True) if each.facts}

    def begin_rebuild(self, unit: str, saved: SavedFront) -> None:
        """Prepares a unit that another bundle saved, in case the log no longer holds its life's start."""
        slot = self.table.slots([unit])[0]
        self.table["clock"][slot, ordering.START] = np.frombuffer(saved.clock)[ordering.START]
        self._adopt_facts(unit, slot, saved)

    def end_rebuild(self, unit: str, saved: SavedFront) -> None:
        """Call it once the log has been replayed up to the moment of `saved`, whose life and clock then hold."""
        slot, clock = self.table.slots([unit])[0], np.frombuffer(saved.clock)
        if self.table["clock"][slot, ordering.READINGS] < clock[ordering.READINGS]:
            self.table["partial_life"][slot] = clock[ordering.LIFE]
        self.table["clock"][slot] = clock
        self._adopt_facts(unit, slot, saved)

    def _adopt_facts(self, unit: str, slot: int, saved: SavedFront) -> None:
        if saved.facts:
            facts = self.table.facts[unit] = self.table.facts.get(unit, {}) | saved.facts
            self.table["attributes"][slot] = self._intake.encode(facts)
