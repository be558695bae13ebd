"""The state topic's format, and the account of which units are due a snapshot.

Writing a unit's state with each reading would cost more than the reading. So a transaction saves only a few units,
those unsaved for longest, and a checkpoint that says from which offset the others can be rebuilt.
"""

from collections import OrderedDict
from dataclasses import dataclass, field

import msgspec

from ..schemas.errors import WearlineError

VERSION = 1
CHECKPOINT_KEY = b"checkpoint"
UNIT_KEY = b"unit:"
_FEWEST_SAVED = 16
"""Saving one unit takes nearly as long as saving this many."""


class Checkpoint(msgspec.Struct, array_like=True):
    version: int
    next: int
    """The first offset whose outputs are not yet committed."""
    replay_from: int
    """The first offset that some unit's snapshot lacks."""
    partitions: int
    topic_id: str
    form: str


class Snapshot(msgspec.Struct, array_like=True, gc=False):
    version: int
    covers: int
    """`state` holds the effect of all the unit's messages before this offset."""
    state: bytes


class _Versioned(msgspec.Struct, array_like=True):
    version: int


def decode[Record: (Checkpoint, Snapshot)](value: bytes, kind: type[Record], topic: str) -> Record:
    try:
        version = msgspec.msgpack.decode(value, type=_Versioned).version
        if version != VERSION:
            raise WearlineError(
                f"{topic} holds state of version {version}, and this is version {VERSION}: upgrade wearline"
            )
        return msgspec.msgpack.decode(value, type=kind)
    except msgspec.DecodeError:
        raise WearlineError(f"{topic} holds a message that is not wearline's state: use another --prefix") from None


@dataclass
class Ledger:
    """One partition's progress."""

    next: int = 0
    """As in the checkpoint. While `position` is short of it, the partition is being replayed."""
    position: int = 0
    """The first offset whose effect is not in memory."""
    unsaved: OrderedDict[str, int] = field(default_factory=OrderedDict)
    """Units that changed since their snapshot, each with an offset no later than its first change; earliest first."""
    written: tuple[int, int] | None = None
    """The `next` and `replay_from` of the last checkpoint."""
    earned: float = 0.0
    """How many snapshots the work done has paid for."""

    @property
    def replaying(self) -> bool:
        return self.position < self.next

    def touch(self, units: list[str], offset: int) -> None:
        note = self.unsaved.setdefault
        for unit in units:
            note(unit, offset)

    def due(self, urgent: list[str]) -> list[str]:
        """Takes the urgent units off the unsaved list, and as many more as have been earned, if that is enough."""
        for unit in urgent:
            self.unsaved.pop(unit, None)
        count = int(self.earned) if self.earned >= _FEWEST_SAVED else 0
        self.earned -= count
        return urgent + [self.unsaved.popitem(last=False)[0] for _ in range(min(count, len(self.unsaved)))]

    def progress(self) -> tuple[int, int]:
        return self.position, next(iter(self.unsaved.values()), self.position)
