"""What a worker notes of each unit for its own sake: its home partition, and whether its details are due."""

import time

import numpy as np

from ..pipeline.state import Field, UnitTable
from ..schemas.columns import Array
from ..schemas.topics import home_partition

DETAILS_PER_SECOND = 100
_DETAILS_APART_SECONDS = 0.5
"""Each transaction that carries some is slower for it."""


class Roster:
    def __init__(self, table: UnitTable, partitions: int) -> None:
        self.table = table.include({"home": Field((), np.int32, -1), "undetailed": Field((), np.bool_)})
        self._partitions = partitions
        self._detailed_until, self._last_detailed = 0.0, -1

    def homes(self, units: list[str]) -> Array:
        """Of any units, whether or not they are this worker's."""
        slots, homes = self.table.find(units), np.full(len(units), -1, np.int32)
        known = slots >= 0
        homes[known] = self.table["home"][slots[known]]
        if len(missing := np.flatnonzero(homes < 0)):
            homes[missing] = [home_partition(units[index], self._partitions) for index in missing.tolist()]
            self.table["home"][slots[known]] = homes[known]
        return homes

    def enrol(self, units: list[str], unit: Array, homes: Array) -> None:
        slots = self.table.slots(units)
        self.table["home"][slots[unit]] = homes

    def file_by_home(self, slots: Array, lists: dict[int, list[str]]) -> None:
        """Adds each unit's name to its partition's list."""
        names, homes = self.table.names, self.table["home"]
        for slot in slots[homes[slots] < 0].tolist():
            homes[slot] = home_partition(names[slot], self._partitions)
        for partition in np.unique(homes[slots]).tolist():
            lists.setdefault(partition, []).extend(map(names.__getitem__, slots[homes[slots] == partition].tolist()))

    def note_steps(self, slots: Array) -> None:
        self.table["undetailed"][slots] = True

    def take_details_due(self) -> Array:
        """Slots, within the budget. Units take turns, so each one's latest step is published in the end."""
        now = time.monotonic()
        if now - self._detailed_until < _DETAILS_APART_SECONDS:
            return np.empty(0, np.int64)
        waiting = np.flatnonzero(self.table["undetailed"][: len(self.table)])
        count = int(min(now - self._detailed_until, 1) * DETAILS_PER_SECOND)
        due = np.roll(waiting, -np.searchsorted(waiting, self._last_detailed, "right"))[:count]
        if len(due):
            self.table["undetailed"][due] = False
            self._detailed_until, self._last_detailed = now, due[-1]
        return due
