"""From readings to model steps: ordering, attributes, cycle summaries and rates."""

from typing import NamedTuple

import numpy as np

from ..schemas import limits
from ..schemas.columns import Array
from ..schemas.profile import Profile
from ..schemas.readings import FAILED, NO_SAMPLE, Readings
from . import counters, cycles, ordering
from .kernel import kernel
from .state import Field, UnitTable
from .steps import Steps

LARGEST = float(np.finfo(np.float32).max)


class Taken(NamedTuple):
    steps: Steps
    verdict: Array
    """For each reading, one of the verdicts in `ordering`."""


class Intake:
    """`categories` lists the known values of each of the profile's attributes. `row_gates`: see `cycles`."""

    def __init__(self, profile: Profile, categories: dict[str, list[str]], row_gates: Array) -> None:
        self.profile, self.row_gates = profile, row_gates
        self.codes = [{value: code for code, value in enumerate(categories[key], 1)} for key in profile.attributes]
        self.groups = counters.groups(profile)
        self.cumulative = bool((self.groups >= 0).any())
        self.fields = {**ordering.fields(profile), "attributes": Field((len(profile.attributes),), np.int32)}
        if profile.step == "cycle":
            self.fields |= cycles.fields(profile)
        if self.cumulative:
            self.fields |= counters.fields(profile)

    def step(self, table: UnitTable, readings: Readings) -> Taken:
        profile = self.profile
        slots = table.slots(readings.names)[readings.unit]
        readings = self._tidy(readings)
        order = ordering.order(table, slots, readings, profile)
        attributes = self._attributes(table, slots, readings, order.verdict)
        if profile.step == "cycle":
            rows, closed, stamps, values = cycles.summarise(table, slots, readings, order, profile, self.row_gates)
        else:
            rows = np.flatnonzero(order.verdict <= ordering.LIFE_ENDED)
            closed, stamps = np.zeros(len(rows), np.bool_), np.empty((0, 6))
            values = readings.select(profile.names)[rows]
        ended = (order.verdict[rows] == ordering.LIFE_ENDED) & ~closed
        steps = Steps(
            readings.names, readings.unit[rows], order.life[rows], readings.time[rows], readings.sample[rows],
            order.age[rows], order.elapsed[rows], order.fresh[rows], ended, ended & (readings.event[rows] == FAILED),
            attributes[rows], values,
        )  # fmt: skip
        for key in ("life", "time", "age", "elapsed", "fresh"):
            getattr(steps, key)[closed] = stamps[:, getattr(cycles, key.upper())]
        steps.sample[closed] = NO_SAMPLE
        if self.cumulative:
            steps.values = counters.derive(table, slots[rows], steps, self.groups, profile)
        else:
            steps.values = np.ascontiguousarray(values, np.float32)
        return Taken(steps, order.verdict)

    def encode(self, facts: dict[str, str]) -> list[int]:
        return [
            codes.get(facts.get(key, ""), 0) for key, codes in zip(self.profile.attributes, self.codes, strict=True)
        ]

    def _tidy(self, readings: Readings) -> Readings:
        """A copy in which what float32 cannot hold is missing, and only a high-rate fleet has samples."""
        readings = readings.take(slice(None))
        values = readings.values = np.ascontiguousarray(readings.values)
        if max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0)) > LARGEST:
            readings.values = np.where(np.abs(values) > LARGEST, np.nan, values)
        if self.profile.step == "reading":
            readings.sample = np.full(len(readings), NO_SAMPLE)
        return readings

    def _attributes(self, table: UnitTable, slots: Array, readings: Readings, verdict: Array) -> Array:
        """Each row's attribute codes: the latest that its unit has stated."""
        stated = np.full((len(readings), len(self.codes)), -1, np.int32)
        if self.codes:
            for row in np.flatnonzero(readings.attributes.astype(bool) & (verdict < ordering.REPEAT)):
                facts, new = table.facts.setdefault(readings.names[readings.unit[row]], {}), readings.attributes[row]
                facts |= {key: str(new[key])[: limits.UNIT_ID_LENGTH] for key in self.profile.attributes if key in new}
                stated[row] = self.encode(facts)
            _carry_forward(table["attributes"], slots, stated)
        return stated


@kernel
def _carry_forward(known: Array, slots: Array, stated: Array) -> None:
    for row in range(len(slots)):
        for index in range(stated.shape[1]):
            if stated[row, index] >= 0:
                known[slots[row], index] = stated[row, index]
            stated[row, index] = known[slots[row], index]
