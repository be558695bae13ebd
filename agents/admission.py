"""Which messages of a batch reach the pipeline. Each of the others is forwarded home or becomes a dead letter."""

import base64
from collections import Counter

import msgspec
import numpy as np
from confluent_kafka import Message

from ..bus.clients import Records
from ..bus.stream import Batch
from ..pipeline import ordering
from ..schemas import limits
from ..schemas.codec import Decoded, ReadingDecoder, Refusal
from ..schemas.columns import Array
from ..schemas.frames import CONTENT_TYPE
from ..schemas.messages import DeadLetter
from ..schemas.profile import Profile
from ..schemas.times import to_messages
from ..schemas.topics import Topics
from .roster import Roster


class Admission:
    def __init__(self, profile: Profile, topics: Topics, roster: Roster, counts: Counter[str]) -> None:
        self._decoder, self._topics, self._counts = ReadingDecoder(profile), topics, counts
        self._profile, self._roster = profile, roster

    def admit(self, batch: Batch) -> Decoded:
        messages, live_units = batch.messages, self._roster.table.slot_of

        def is_frame(index: int) -> bool:
            return any((key.lower(), value) == CONTENT_TYPE for key, value in messages[index].headers() or ())  # pyright: ignore

        keys, values = list(map(Message.key, messages)), list(map(Message.value, messages))
        readings, message, refusals = self._decoder.decode(keys, values, is_frame)
        home = self._roster.homes(readings.names)[readings.unit]
        kept = home == batch.partition[message]
        if not batch.muted and not kept.all():
            strays = np.flatnonzero(~kept)
            strays = strays[np.unique(message[strays], return_index=True)[1]]
            for index, partition in zip(message[strays].tolist(), home[strays].tolist(), strict=True):
                headers = messages[index].headers()
                batch.outputs.append(Records(self._topics.readings, [keys[index]], [values[index]], partition, headers))
            self._counts["forwarded"] += len(strays)
        if len(live_units) + len(readings.names) > limits.LIVE_UNITS:
            new = [unit for unit in np.unique(readings.unit[kept]).tolist() if readings.names[unit] not in live_units]
            excess = kept & np.isin(readings.unit, new[max(0, limits.LIVE_UNITS - len(live_units)) :])
            detail = f"this worker already has {limits.LIVE_UNITS:,} units"
            refusals += [Refusal(index, "too_many_units", detail) for index in np.unique(message[excess]).tolist()]
            kept &= ~excess
        if refusals or not kept.all():
            readings, message = readings.only(kept), message[kept]
        self._roster.enrol(readings.names, readings.unit, home[kept])
        return Decoded(readings, message, refusals)

    def account(self, batch: Batch, decoded: Decoded, verdict: Array) -> None:
        """Counts each reading, and writes a dead letter for each message that was refused or held a refused row."""
        refusals, span = list(decoded.refusals), f"{self._profile.max_gap:g} {self._profile.rul_unit}"
        rows = np.flatnonzero(verdict >= ordering.LATE)
        messages, first, counts = np.unique(decoded.message[rows], return_index=True, return_counts=True)
        for index, row, count in zip(messages.tolist(), rows[first].tolist(), counts.tolist(), strict=True):
            time = f"time {to_messages(decoded.readings.time[row : row + 1], self._profile.timestamps)[0]}"
            time += f" (the first of {count} refused rows)" * (count > 1)
            if verdict[row] == ordering.LATE:
                refusals.append(Refusal(index, "late", f"{time} is not after its unit's last"))
            else:
                refusals.append(Refusal(index, "wild_time", f"{time} is more than {span} from its unit's clock"))
        self._counts["readings"] += int(np.count_nonzero(verdict == ordering.READING))
        self._counts["repeats"] += int(np.count_nonzero(verdict == ordering.REPEAT))
        refuse(batch, refusals, self._topics, self._counts)


def refuse(batch: Batch, refusals: list[Refusal], topics: Topics, counts: Counter[str]) -> None:
    letters = [_dead_letter(batch.messages[refusal.message], refusal) for refusal in sorted(refusals)]
    counts.update(f"dead_letters.{letter.reason}" for letter in letters)
    batch.outputs.append(
        Records(topics.dead_letters, [each.key for each in letters], list(map(msgspec.json.encode, letters)))
    )


def _dead_letter(message: Message, refusal: Refusal) -> DeadLetter:
    whole, key = message.value() or b"", message.key()
    head = whole[: limits.DEAD_LETTER_BYTES]
    try:
        value, encoding = head.decode(), "utf-8"
    except UnicodeDecodeError:
        value, encoding = base64.b64encode(head).decode(), "base64"
    return DeadLetter(
        refusal.reason,
        refusal.detail.encode(errors="replace").decode(),
        message.topic() or "",
        message.partition() or 0,
        message.offset() or 0,
        key[: 4 * limits.UNIT_ID_LENGTH].decode(errors="replace") if key else None,
        value,
        encoding,
        len(whole),
    )
