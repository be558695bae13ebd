"""Runs a network over a batch in which units have any number of steps, and keeps each unit's state on the device."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..pipeline.graphs import CONTEXT, feature_count
from ..pipeline.steps import Graphs
from ..schemas.columns import Array
from .bundle import Design
from .captured import CapturedStep
from .devices import to_device, to_host, zeros
from .network import Chunk, Network
from .survival import BINS

LONGEST_CHUNK = 32
_MOST_THREADS = 4
_DEVICE_BLOCKS = 128
"""A GPU takes this many of a CPU's blocks at once."""


class Estimates(NamedTuple):
    """As in `Network.estimate`, for each row."""

    life: Array
    curves: Array
    probability: Array
    fault: Array


def chunk_columns(graphs: Graphs, design: Design) -> list[Array]:
    """The fields of a `Chunk`, with one row for each step."""
    elapsed = np.where(graphs.fresh | (design.profile.step == "row"), 1, graphs.elapsed / design.typical_step)
    return [
        graphs.features,
        graphs.context,
        np.minimum(elapsed, 1000).astype(np.float32),
        graphs.attributes.astype(np.int64),
    ]


class Serving(nn.Module):
    """A network's step from plain tensors to estimates."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, features: Tensor, context: Tensor, elapsed: Tensor, attributes: Tensor, state: Tensor
    ) -> tuple[Tensor, ...]:
        output, state = self.network(Chunk(features, context, elapsed, attributes), state)
        return *self.network.estimate(output), state


class Runner:
    def __init__(self, network: Network, design: Design, device: torch.device, export: bool = True) -> None:
        self.network, self.design, self.device = network.to(device).eval(), design, device
        self.step: Callable[..., tuple[Tensor, ...]] = Serving(self.network)
        self._block = network.recipe.block * (1 if device.type == "cpu" else _DEVICE_BLOCKS)
        self.threads = 1
        """How many blocks, each of different units, run at once."""
        if export and device.type == "cpu":
            from .exported import ExportedStep  # a GPU host need not load ONNX Runtime

            self.step = ExportedStep(Serving(self.network), self.example(3, 2))
            self.threads = min(os.cpu_count() or 1, _MOST_THREADS)
        elif export:
            self.step = CapturedStep(self.step, [self.example(1, self._block >> shift) for shift in (8, 4, 0)])
        self.clear()

    def clear(self) -> None:
        self.states = self.network.init_state(0)

    def read(self, slots: Array) -> Array:
        return self._state_of(slots).cpu().numpy()

    def write(self, slots: Array, states: Array) -> None:
        self._reserve(slots)
        self.states[self._put(slots)] = self._put(states)

    @torch.no_grad()
    def adjacency(self, slots: Array) -> Array:
        return self.network.adjacency(self._state_of(slots)).cpu().numpy()

    @torch.no_grad()
    def run(self, slots: Array, graphs: Graphs) -> Estimates:
        """Estimates for each row. Those of a row that only ends a life are zeros."""
        found = [
            torch.zeros(len(graphs), *shape, device=self.device)
            for shape in ((), (BINS,), (), (len(self.design.fault_modes),))
        ]
        self._reserve(slots)
        columns = [self._put(column) for column in chunk_columns(graphs, self.design)]

        def advance(index: Array) -> None:
            """One block: its rows, [steps, units]."""
            flat, places = self._put(index.ravel()), self._put(slots[index[0]])
            chunk = [column.index_select(0, flat).unflatten(0, index.shape) for column in columns]
            *estimates, state = self.step(*chunk, self.states.index_select(0, places))
            self.states.index_copy_(0, places, state)
            for whole, part in zip(found, estimates, strict=True):
                whole.index_copy_(0, flat, part.flatten(0, 1))

        for rows, starts, lengths in _waves(slots, graphs):
            first = rows[starts]
            self.states.index_fill_(0, self._put(slots[first[graphs.fresh[first]]]), 0)
            for groups, steps in _rectangles(lengths, self._block):
                _for_each(advance, [rows[starts[runs] + steps[:, None]] for runs in groups], self.threads)
        return Estimates(*to_host(found))

    def example(self, steps: int, units: int) -> tuple[Tensor, ...]:
        """Arguments for `step`."""
        profile = self.design.profile
        shapes = (len(profile.inputs), feature_count(self.design.described)), (CONTEXT,), (), (len(profile.attributes),)
        *numbers, attributes = (torch.zeros(steps, units, *shape, device=self.device) for shape in shapes)
        return *numbers, attributes.long(), self.network.init_state(units)

    def _state_of(self, slots: Array) -> Tensor:
        self._reserve(slots)
        return self.states.index_select(0, self._put(slots))

    def _reserve(self, slots: Array) -> None:
        if (short := int(slots.max(initial=-1)) + 1 - len(self.states)) > 0:
            larger = zeros((len(self.states) + max(short, len(self.states)), self.network.state_size), self.device)
            larger[: len(self.states)] = self.states
            self.states = larger

    def _put(self, array: Array) -> Tensor:
        return to_device(array, self.device)


def _for_each(job: Callable[[Array], None], blocks: list[Array], threads: int) -> None:
    with ThreadPoolExecutor(threads, "network") as pool:
        list((pool.map if threads > 1 and len(blocks) > 1 else map)(job, blocks))


def _waves(slots: Array, graphs: Graphs) -> Iterator[tuple[Array, Array, Array]]:
    """A run is one unit's steps within one life, and a wave holds each unit's next run, longest first.

    Yields the rows of all steps, grouped by unit, and the start and length of the wave's runs among them.
    """
    rows = np.flatnonzero(~graphs.ended)
    rows = rows[np.argsort(slots[rows], kind="stable")]
    opens = np.diff(slots[rows], prepend=-1) != 0
    starts = np.flatnonzero(opens | graphs.fresh[rows])
    lengths, follows = np.diff(starts, append=len(rows)), np.r_[~opens[starts[1:]], False]
    wave = np.flatnonzero(opens[starts])
    while len(wave):
        wave = wave[np.argsort(-lengths[wave], kind="stable")]
        yield rows, starts[wave], lengths[wave]
        wave = wave[follows[wave]] + 1


def _rectangles(lengths: Array, most: int) -> Iterator[tuple[list[slice], Array]]:
    """Covers runs of falling lengths with blocks of runs by steps, in order of time and with no padding.

    Yields the runs of each of the blocks that share some steps, and those steps.
    """
    done = 0
    while active := int(np.searchsorted(-lengths, -done)):
        steps = np.arange(done, min(lengths[active - 1], done + min(most, LONGEST_CHUNK)))
        width = max(1, most // len(steps))
        yield [slice(first, min(first + width, active)) for first in range(0, active, width)], steps
        done += len(steps)
