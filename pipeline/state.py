"""What the steps remember: arrays with one row, or slot, for each live unit."""

import math
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from ..schemas.columns import Array


class Field(NamedTuple):
    """One array of a `UnitTable`: the shape of a unit's entry, and what a new unit starts with."""

    shape: tuple[int, ...]
    dtype: type
    fill: Any = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class UnitTable:
    """All the steps of a process share one, so that a batch's names are looked up once."""

    def __init__(self, fields: dict[str, Field]) -> None:
        self.fields = dict(fields)
        self.clear()

    def clear(self) -> None:
        self.slot_of: dict[str, int] = {}
        self.names: list[str] = []
        """By slot."""
        self.facts: dict[str, dict[str, str]] = {}
        """Each unit's attributes as it stated them. Unlike their codes, these mean the same to every bundle."""
        self._arrays: dict[str, Array] = {
            key: np.empty((0, *field.shape), field.dtype) for key, field in self.fields.items()
        }
        self._capacity = 0
        self._asked: list[str] = []
        self._answer = np.empty(0, np.int64)

    def include(self, fields: dict[str, Field]) -> Self:
        """Adds another step's arrays to a table that has no units yet."""
        assert not self.names and not self.fields.keys() & fields.keys()
        self.fields |= fields
        self.clear()
        return self

    def __getitem__(self, key: str) -> Array:
        return self._arrays[key]

    def __len__(self) -> int:
        return len(self.names)

    def find(self, names: list[str]) -> Array:
        """The slot of each unit, or -1."""
        if names != self._asked:  # each step of a batch asks in turn
            self._answer = np.fromiter(map(self.slot_of.get, names, repeat(-1)), np.int64, len(names))
            self._asked = names.copy()
        return self._answer

    def slots(self, names: list[str]) -> Array:
        """The slot of each unit. New units get one, which may move the arrays: call this before reading them."""
        if len(missing := np.flatnonzero(self.find(names) < 0)):
            new = [names[index] for index in missing.tolist()]
            self._add(list(dict.fromkeys(new)))
            self._answer = self._answer.copy()
            self._answer[missing] = list(map(self.slot_of.__getitem__, new))
        return self._answer

    def _add(self, names: list[str]) -> None:
        known, used = len(self), len(self) + len(names)
        if used > self._capacity:
            self._capacity = max(used, 2 * self._capacity)
            for key, field in self.fields.items():
                larger = np.empty((self._capacity, *field.shape), field.dtype)
                larger[:known] = self._arrays[key][:known]
                self._arrays[key] = larger
        for key, field in self.fields.items():
            self._arrays[key][known:used] = field.fill
        self.slot_of.update(zip(names, range(known, used), strict=True))
        self.names += names

    def dump(self, slots: Array, keys: list[str]) -> list[bytes]:
        """Each slot's entries in the arrays `keys`, end to end, as bytes."""
        parts = [self._arrays[key][slots].reshape(-1).view(np.uint8) for key in keys]
        rows = [part.reshape(len(slots), self.fields[key].size) for part, key in zip(parts, keys, strict=True)]
        return [row.tobytes() for row in np.concatenate(rows, axis=1)]

    def load(self, slots: Array, keys: list[str], dumped: list[bytes]) -> None:
        width = sum(self.fields[key].size for key in keys)
        rows = np.frombuffer(b"".join(dumped), np.uint8).reshape(len(slots), width)
        start = 0
        for key in keys:
            field = self.fields[key]
            entries = rows[:, start : start + field.size].copy().view(field.dtype)
            self._arrays[key][slots] = entries.reshape(len(slots), *field.shape)
            start += field.size
