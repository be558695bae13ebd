"""Puts a network's estimates into the messages that users read."""

import hashlib
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..pipeline.alarms import CHANGES, LEVELS
from ..pipeline.state import UnitTable
from ..pipeline.steps import STATUSES, Graphs
from ..schemas.columns import Array
from ..schemas.messages import Edge, FaultEvent, LiveError, Node, Prediction, SensorShare, UnitDetails
from ..schemas.times import to_messages
from .bundle import Bundle
from .runner import Estimates
from .survival import outlives, quantile

NAMED_FROM_PROBABILITY = 0.05
NAMED_SENSORS = 3
EDGES_PER_NODE = 3


class Figures(NamedTuple):
    """For each row of a batch."""

    rul: Array
    probability: Array
    curves: Array
    fault: Array
    """A tuple of the failing parts."""


class Predictions:
    """`Prediction`s, kept as columns. Each is made as it is read, and so is gone before it leaves the cache."""

    def __init__(self, columns: list[Any]) -> None:
        self._columns = [each.tolist() if isinstance(each, np.ndarray) else each for each in columns]
        self.units: list[str] = self._columns[0]

    def __len__(self) -> int:
        return len(self.units)

    def __iter__(self) -> Iterator[Prediction]:
        return map(Prediction, *self._columns)


class Composer:
    def __init__(self, bundle: Bundle) -> None:
        self.profile, self.tag, self.tail = bundle.profile, bundle.tag, bundle.design.tail
        modes = [tuple(filter(None, mode.split("+"))) for mode in ["", *bundle.design.fault_modes]]
        self._faults = np.fromiter(modes, object)
        self._nodes = list(map(Node, self.profile.nodes, self.profile.node_types))
        self._inputs = [channel.name for channel in self.profile.inputs]
        self._node_of_input = np.array(self.profile.node_of_input)
        self._wears = np.array([channel.kind != "condition" for channel in self.profile.inputs])

    def figures(self, estimates: Estimates) -> Figures:
        probability = _rounded(estimates.probability.clip(0, 1))
        mode = (1 + estimates.fault.argmax(axis=1)) * (probability >= NAMED_FROM_PROBABILITY)
        return Figures(self._life(estimates.life), probability, estimates.curves, self._faults[mode])

    def predictions(self, graphs: Graphs, figures: Figures) -> Predictions:
        profile, rows = self.profile, np.flatnonzero(~graphs.ended)
        rul, curves = figures.rul[rows], figures.curves[rows]
        columns: list[Any] = [
            np.array(graphs.names, object)[graphs.unit[rows]],
            graphs.life[rows],
            self._times(graphs.time[rows]),
            rul,
            np.minimum(self._life(quantile(curves, self.tail)), rul),
            np.maximum(self._life(quantile(curves, 1 - self.tail)), rul),
            curves[:, -1] >= 0.5,
            repeat(profile.rul_unit),
            figures.probability[rows],
            repeat(float(profile.horizon)),
            figures.fault[rows],
            np.array(STATUSES, object)[graphs.status[rows]],
            repeat(self.tag),
            np.where(graphs.sample[rows] >= 0, graphs.sample[rows], None) if profile.step == "row" else repeat(None),  # pyright: ignore
        ]
        if profile.classes:
            beyond = np.stack([outlives(curves, edge / profile.cap) for edge in profile.classes.edges], axis=1)
            chances = np.diff(beyond, axis=1, prepend=0, append=1).clip(0, 1)
            columns += [(chances @ np.array(profile.classes.cost)).argmin(axis=1), _rounded(chances)]
        return Predictions(columns)

    def event(self, graphs: Graphs, figures: Figures, row: int, change: int, level: int, rul: float) -> FaultEvent:
        """Its id is the same whenever the same step makes the same change."""
        unit, life, time = graphs.names[graphs.unit[row]], int(graphs.life[row]), float(graphs.time[row])
        state, name = CHANGES[change], LEVELS[level]
        assert state and name
        key = hashlib.blake2b(
            repr((unit, life, time, int(graphs.sample[row]), state)).encode(), digest_size=12
        ).hexdigest()
        fault, sensors = ((), []) if state == "cleared" else (figures.fault[row], self._sensors(graphs.drift[row]))
        return FaultEvent(key, unit, life, self._times(np.array([time]))[0], state, name, rul, fault, sensors, self.tag)  # pyright: ignore[reportArgumentType]

    def details(self, table: UnitTable, slots: Array, adjacency: Array) -> list[UnitDetails]:
        """From a `Back`'s table. Each holds the strongest edges, strongest first, each pair of nodes once."""
        source, target = np.triu_indices(len(self._nodes), 1)
        weights = np.maximum(adjacency, adjacency.transpose(0, 2, 1))[:, source, target]
        strongest = np.argsort(-weights, kind="stable")[:, : EDGES_PER_NODE * len(self._nodes)]
        names, (life, time, _) = np.array(self.profile.nodes, object), table["latest"][slots].T
        edges = names[source[strongest]], names[target[strongest]], _rounded(np.take_along_axis(weights, strongest, 1))
        columns = life, table["values"][slots], _rounded(table["drift"][slots], 2), table["errors"][slots], *edges
        return [
            UnitDetails(
                table.names[slot], int(life), time, dict(zip(self._inputs, values, strict=True)), self._nodes,
                [edge for edge in map(Edge, *ends) if edge.weight > 0], self.tag,
                dict(zip(self._inputs, drift, strict=True)), LiveError(int(errors[0]), int(errors[1]), errors[2]),
            )
            for slot, time, life, values, drift, errors, *ends in zip(
                slots.tolist(), self._times(time), *(each.tolist() for each in columns), strict=True
            )
        ]  # fmt: skip

    def _times(self, time: Array) -> list[Any]:
        return to_messages(time, self.profile.timestamps)

    def _sensors(self, drift: Array) -> list[SensorShare]:
        """The nodes that have moved furthest from the unit's baseline, each with its share of the squared drift."""
        squares = np.bincount(self._node_of_input, drift**2 * self._wears) / np.bincount(self._node_of_input)
        shares = squares / max(squares.sum(), 1e-12)
        top = np.argsort(-shares, kind="stable")[:NAMED_SENSORS]
        return [SensorShare(self._nodes[node].name, round(float(shares[node]), 3)) for node in top]

    def _life(self, share: Array) -> Array:
        return _rounded(share * np.float64(self.profile.cap), max(4, 6 - int(np.log10(self.profile.cap))))


def _rounded(values: Array, decimals: int = 5) -> Array:
    return values.astype(np.float64).round(decimals)
