"""Readings to and from Kafka messages."""

import json
import math
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import repeat, starmap
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from . import limits, times
from .columns import Array, index_names
from .frames import decode_frame
from .messages import Moment, Reading, Reason, Time
from .profile import Profile
from .readings import EVENTS, NO_SAMPLE, Readings

_EVENT_CODES = {name: code for code, name in enumerate(EVENTS)}
_NO_KNOWN_CHANNEL = "no_known_channel", "it has neither an event nor a value for any of the model's channels"
_DECODED_AT_ONCE = 256
"""So few that their objects are made, read and freed while still in the processor's cache."""
_TIME_OUT_OF_RANGE = "malformed", "its time is not between the years 1685 and 2255"


class Refusal(NamedTuple):
    message: int
    reason: Reason
    detail: str


class Decoded(NamedTuple):
    readings: Readings
    message: Array
    """For each row, the index of the message that held it. It never falls."""
    refusals: list[Refusal]


@lru_cache(16)
def _values_struct(channels: tuple[str, ...]) -> Any:
    fields = [(f"c{index}", float | None, math.nan) for index in range(len(channels))]
    rename = {f"c{index}": name for index, name in enumerate(channels)}
    return msgspec.defstruct("Values", fields, rename=rename, gc=False)  # pyright: ignore[reportArgumentType]


def encode_json(readings: Readings, timestamps: bool = False) -> list[bytes]:
    """One message for each row."""
    values = map(_values_struct(readings.channels), *readings.values.T.tolist()) if readings.channels else repeat(None)
    events = [EVENTS[code] for code in readings.event.tolist()]
    messages = map(
        Reading,
        readings.unit_ids(),
        times.to_messages(readings.time, timestamps),
        [None if event else row for event, row in zip(events, values, strict=False)],
        events,  # pyright: ignore[reportArgumentType]
        [None if sample == NO_SAMPLE else sample for sample in readings.sample.tolist()],
        readings.last.tolist(),
        [None if math.isnan(age) else age for age in readings.age.tolist()],
        readings.attributes.tolist(),
    )
    return list(map(msgspec.json.Encoder().encode, messages))


def _wrong_keys(keys: Sequence[bytes | None], readings: Readings) -> list[int]:
    right = np.array([name.encode() for name in readings.names], object)[readings.unit].tolist()
    return [] if keys == right else [row for row, key in enumerate(keys) if key and key != right[row]]


class _Rows:
    """Gathers decoded JSON readings into columns."""

    def __init__(self, channels: tuple[str, ...]) -> None:
        self._channels, self._nothing = channels, _values_struct(channels)()
        self._pack = struct.Struct(f"{len(channels)}d").pack
        self._values = bytearray()
        self._units: list[str] = []
        self._times: list[Any] = []
        self._extras: list[tuple[Any, ...]] = []
        self.without_channels: list[int] = []
        """A reading of nothing but nulls is a gap. One that names no channel at all was meant for another model."""

    def add(self, items: list[Any]) -> None:
        first, nothing, as_tuple = len(self._units), self._nothing, msgspec.structs.astuple
        rows, unnamed = [as_tuple(item.values or nothing) for item in items], as_tuple(nothing)
        try:
            self._values += b"".join(starmap(self._pack, rows))
        except struct.error:  # a null, which numpy reads as NaN but at twice the cost
            self._values += np.array(rows, np.float64).tobytes()
        if unnamed in rows:  # tuples compare by identity first, so only the default NaN is equal to itself
            self.without_channels += [
                first + at for at, row in enumerate(rows) if row == unnamed and not items[at].event
            ]
        self._units += [item.unit for item in items]
        self._times += [item.time for item in items]
        self._extras += [
            (row, _EVENT_CODES[item.event], item.sample, item.last, item.age, item.attributes)
            for row, item in enumerate(items, first)
            if item.event or item.sample is not None or item.last or item.age is not None or item.attributes
        ]

    def readings(self, timestamps: bool) -> Readings:
        places: dict[str, int] = {}
        unit, time = index_names(self._units, places), times.from_messages(self._times) if timestamps else self._times
        values = np.frombuffer(self._values).reshape(len(unit), len(self._channels))
        readings = Readings.of(list(places), unit, time, self._channels, values)
        if self._extras:
            rows, event, sample, last, age, attributes = map(list, zip(*self._extras, strict=True))
            readings.event[rows], readings.last[rows], readings.age[rows] = event, last, age
            readings.sample[rows] = [NO_SAMPLE if number is None else number for number in sample]
            readings.attributes[rows] = attributes
        return readings


class ReadingDecoder:
    """Decodes each message alone, so a bad one never disturbs another. Channels that the profile lacks are ignored."""

    def __init__(self, profile: Profile) -> None:
        self.channels = profile.names + profile.row_names
        self._known = frozenset(self.channels)
        self._timestamps = profile.timestamps
        time: Any = Moment | Literal[0] if profile.timestamps else Time
        fields = [("time", time), ("values", _values_struct(self.channels) | None, None)]
        self._type = msgspec.defstruct("Reading", fields, bases=(Reading,), gc=False)
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(self._type).decode

    def decode(self, keys: Sequence[Any], values: Sequence[Any], is_frame: Callable[[int], bool]) -> Decoded:
        """`is_frame` is asked only of a message that is not JSON."""
        rows, others = _Rows(self.channels), {}
        for start in range(0, len(values), _DECODED_AT_ONCE):
            some = values[start : start + _DECODED_AT_ONCE]
            try:  # nearly all are sound JSON, and a loop would add half to their cost
                if max(map(len, some)) > limits.MESSAGE_BYTES:
                    raise ValueError
                items = list(map(self._decode, some))
            except (ValueError, TypeError, RecursionError):
                found = [self._decode_any(at, keys[at], value, is_frame) for at, value in enumerate(some, start)]
                others |= {at: each for at, each in enumerate(found, start) if not isinstance(each, Reading)}
                items = [each for each in found if isinstance(each, Reading)]
            rows.add(items)
        refusals = [each for each in others.values() if isinstance(each, Refusal)]
        frames = [(index, each) for index, each in others.items() if isinstance(each, Readings)]
        readings, message = rows.readings(self._timestamps), np.delete(np.arange(len(values)), list(others))
        keys = [keys[index] for index in message.tolist()] if others else keys
        unusable: dict[int, Any] = dict.fromkeys(rows.without_channels, _NO_KNOWN_CHANNEL)
        unusable |= dict.fromkeys(np.flatnonzero(np.isnan(readings.time)).tolist(), _TIME_OUT_OF_RANGE)
        unusable |= {
            row: ("wrong_key", f"its key is not its unit, {readings.names[readings.unit[row]]!r}")
            for row in _wrong_keys(keys, readings)
        }
        if unusable:
            refusals += [Refusal(int(message[row]), *why) for row, why in unusable.items()]
            kept = np.delete(np.arange(len(readings)), list(unusable))
            readings, message = readings.take(kept), message[kept]
        if frames:
            readings = Readings.concat([readings] * bool(len(readings)) + [frame for _, frame in frames])
            message = np.concatenate([message, *(np.full(len(frame), index) for index, frame in frames)])
            if (np.diff(message) < 0).any():
                order = np.argsort(message, kind="stable")
                readings, message = readings.take(order), message[order]
        return Decoded(readings, message, refusals)

    def _decode_any(self, index: int, key: bytes | None, value: bytes, is_frame: Callable[[int], bool]) -> Any:
        if value and len(value) > limits.MESSAGE_BYTES:
            return Refusal(index, "too_large", f"it is larger than {limits.MESSAGE_BYTES:,} bytes")
        try:
            return self._decode(value)
        except (ValueError, TypeError, RecursionError):
            return self._frame(index, key, value) if is_frame(index) else self._lenient(index, value)

    def _lenient(self, index: int, value: bytes | None) -> Any:
        """Python's own `json` writes NaN and Infinity, which JSON lacks. They are missing values, not errors."""
        try:
            item = msgspec.convert(json.loads(value or b""), self._type)
            msgspec.json.encode(item)  # refuses text that is not Unicode, which `json` lets through
        except RecursionError:
            return Refusal(index, "malformed", "it is nested too deeply")
        except (ValueError, OverflowError) as error:
            return Refusal(index, "malformed", str(error)[:300] if value else "it is empty")
        return item

    def _frame(self, index: int, key: bytes | None, value: bytes | None) -> Readings | Refusal:
        try:
            unit = (key or b"").decode()
            if not 0 < len(unit) <= limits.UNIT_ID_LENGTH:
                raise ValueError(f"a frame's key must name its unit, in at most {limits.UNIT_ID_LENGTH} characters")
            frame = decode_frame(unit, value or b"", self._known, self._timestamps)
        except ValueError as error:
            return Refusal(index, "bad_frame", str(error)[:300])
        return frame if frame.channels else Refusal(index, *_NO_KNOWN_CHANNEL)
