"""A worker's state as the bus sees it: snapshots out, snapshots in, and what replay has yet to make good."""

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ..model.front import Front
from ..model.saved import SavedFront, SavedUnit
from ..pipeline.state import Field, UnitTable
from ..pipeline.steps import Cleaned
from ..schemas.columns import Array, Columns
from ..schemas.readings import Readings

if TYPE_CHECKING:
    from ..model.back import Back


class Memory:
    """A snapshot from another bundle gives only the unit's life, clock and alarm. The rest is rebuilt from the log."""

    def __init__(self, digest: str, front: Front | None, back: "Back | None") -> None:
        self.digest, self.front, self.back = digest[:16], front, back
        half: Any = front or back
        self.table: UnitTable = half.table.include({"unsaved": Field((), np.bool_)})
        self.clear()

    def clear(self) -> None:
        self._covers: dict[str, int] = {}
        self._foreign: dict[str, SavedFront] = {}
        self._own: set[str] = set()
        self.table.clear()
        if self.back:
            self.back.runner.clear()

    def note_changes(self, units: list[str]) -> Array:
        """Returns the slots of those for which this is the first change since their snapshot."""
        slots = self.table.slots(units)
        first = slots[~self.table["unsaved"][slots]]
        self.table["unsaved"][first] = True
        return first

    def snapshot(self, units: list[str]) -> list[bytes]:
        if not units:
            return []
        slots = self.table.slots(units)
        self.table["unsaved"][slots] = False
        halves: Any = [half.save(units) if half else [None] * len(units) for half in (self.front, self.back)]
        return [msgspec.msgpack.encode(SavedUnit(self.digest, *parts)) for parts in zip(*halves, strict=True)]

    def restore(self, units: list[str], states: list[bytes], covers: list[int]) -> list[str]:
        saved: dict[str, Any] = dict(zip(units, map(msgspec.msgpack.Decoder(SavedUnit).decode, states), strict=True))
        own = [unit for unit in units if saved[unit].bundle == self.digest]
        foreign = [unit for unit in units if saved[unit].bundle != self.digest]
        self._covers |= zip(units, covers, strict=True)
        self._own.update(own)
        if self.back:
            self.back.load(own, [saved[unit].back for unit in own])
            self.back.load_alarms(foreign, [saved[unit].back for unit in foreign])
        if not self.front:
            return []  # the graph workers send the history again
        self.front.load(own, [saved[unit].front for unit in own])
        for unit in foreign:
            self._foreign[unit] = saved[unit].front
            self.front.begin_rebuild(unit, self._foreign[unit])
        return foreign

    def unseen(self, rows: Columns, offsets: Array) -> Array:
        """During replay: which rows came after their unit's snapshot."""
        return offsets >= np.array([self._covers.get(name, 0) for name in rows.names], np.int64)[rows.unit]

    def rebuilt(self, rows: Columns) -> Array:
        """During replay: which rows belong to a unit whose whole history is being replayed."""
        return np.array([name not in self._own for name in rows.names], np.bool_)[rows.unit]

    def replay(self, readings: Readings, offsets: Array) -> Cleaned:
        """Preprocesses those of the readings that the restored state lacks."""
        assert self.front
        unseen = self.unseen(readings, offsets)
        history, _ = self.front.preprocess(readings.only(~unseen & self.rebuilt(readings)))
        recent = readings.only(unseen)
        self._end_rebuilds(recent.names)
        return Cleaned.concat([history, self.front.preprocess(recent)[0]])

    def end_replay(self) -> None:
        self._end_rebuilds(list(self._foreign))
        self._covers.clear()
        self._own.clear()

    def _end_rebuilds(self, units: list[str]) -> None:
        for unit in units:
            if self.front and unit in self._foreign:
                self.front.end_rebuild(unit, self._foreign.pop(unit))
