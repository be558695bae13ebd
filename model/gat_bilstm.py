"""`gat-bilstm`: "Graph Neural Networks for Predictive Maintenance in IoT Sensor Systems Using Device Telemetry Data",
section 3 and Table 1.

docs/models.md lists the choices made where the paper is vague.
"""

import warnings

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..pipeline.graphs import CONTEXT, feature_count
from .network import Chunk, Recipe, Shape, Size, Targets, membership
from .survival import outlives
from .windowed import Windowed, squared_error

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of torch.jit, which it uses as it loads
    from torch_geometric.nn import Aggregation, GATConv

_FEATURES = feature_count(described=True)
_HIDDEN, _HEADS, _LAYERS, _DROPOUT, _MEMORY = 64, 4, 2, 0.3, 128
_FAULT_WEIGHT, _LIFE_WEIGHT = 1.0, 0.5
_LIFE_SCALE = 10.0
"""The squared error is taken in tenths of the cap, which makes the two losses alike in size."""


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    window: Size = 50
    neighbours: Size = 4
    dynamic_graph: bool = True
    cross_attention: bool = True
    gated_fusion: bool = True
    multi_task: bool = True
    rate: float = 0.001


class _SumOfRuns(Aggregation):
    """Every node has `count` edges, and they lie together, which spares a scatter."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, x: Tensor, *_: object, **__: object) -> Tensor:
        return x.reshape(-1, self.count, _HIDDEN).sum(1).view(-1, *x.shape[1:])


class GatBilstm(Windowed):
    """Shapes: W windows, L steps in each, N nodes, F features, h hidden numbers."""

    recipe = Recipe(updates=800, lives=32, refit=False, block=64, described=True)
    members: Tensor
    mean: Tensor
    scale: Tensor
    fixed_distances: Tensor

    def __init__(self, shape: Shape, options: Options) -> None:
        inputs, nodes = len(shape.node_of_input), len(shape.type_of_node)
        super().__init__(shape, options.window, _HIDDEN, nodes * _FEATURES)
        self.options, self.nodes = options, nodes
        self.register_buffer("members", membership(shape) / membership(shape).sum(0).sqrt(), persistent=False)
        self.register_buffer("mean", torch.zeros(inputs * _FEATURES + CONTEXT))
        self.register_buffer("scale", torch.ones(inputs * _FEATURES + CONTEXT))
        self.register_buffer("fixed_distances", torch.zeros(nodes, nodes))
        self.project = nn.Linear(inputs * _FEATURES + CONTEXT, _HIDDEN)
        self.embed, self.identity = nn.Linear(_FEATURES, _HIDDEN), nn.Parameter(0.5 * torch.randn(nodes, _HIDDEN))
        self.summed = _SumOfRuns(min(options.neighbours + 1, nodes))
        self.gat = nn.ModuleList(
            GATConv(
                _HIDDEN, _HIDDEN // _HEADS, _HEADS, dropout=_DROPOUT, add_self_loops=False, edge_dim=1, aggr=self.summed
            )
            for _ in range(_LAYERS)
        )
        self.bilstm = nn.LSTM(_HIDDEN, _MEMORY, _LAYERS, batch_first=True, bidirectional=True)
        self.narrow, self.importance = nn.Linear(2 * _MEMORY, _HIDDEN), nn.Linear(_HIDDEN, 1)
        self.query, self.key_value = nn.Linear(_HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, 2 * _HIDDEN)
        self.gate = nn.Linear(2 * _HIDDEN, _HIDDEN)
        self.heads = nn.Linear(_HIDDEN, 2 + shape.fault_modes)

    def prepare(self, steps: Chunk) -> None:
        flat = torch.cat([steps.features.flatten(1), steps.context], 1)
        self.mean.copy_(flat.mean(0))
        self.scale.copy_(1 / (flat.std(0) + 0.05))
        nodes = self.encode(Chunk(*(each[None, :: 1 + len(each) // 2000] for each in steps)))[1][0]
        self.fixed_distances.copy_(self._distances(nodes).mean(0))

    def encode(self, chunk: Chunk) -> tuple[Tensor, Tensor]:
        scaled = (torch.cat([chunk.features.flatten(2), chunk.context], 2) - self.mean) * self.scale
        inputs = scaled[..., :-CONTEXT].reshape(chunk.features.shape)
        return self.project(scaled), (self.members.T @ inputs).flatten(2)

    def read(self, windows: Tensor, latest: Tensor) -> Tensor:
        nodes = self._attend_to_neighbours(latest)  # [W, N, h]
        steps = self.narrow(self.bilstm(windows)[0])  # (9) to (11): [W, L, h]
        temporal = (self.importance(steps.tanh()).softmax(1) * steps).sum(1)
        if self.options.cross_attention:  # (12): the nodes ask, and the steps answer
            key, value = self.key_value(steps).chunk(2, 2)
            nodes = nodes + (self.query(nodes) @ key.transpose(1, 2) / _HIDDEN**0.5).softmax(2) @ value
        spatial = nodes.mean(1)
        gate = self.gate(torch.cat([spatial, temporal], 1)).sigmoid() if self.options.gated_fusion else 0.5  # (13)
        fused = gate * spatial + (1 - gate) * temporal + windows[:, -1]  # (14), and the residual
        output = self.heads(fused)  # (15), (16)
        return torch.cat([0.5 + output[:, :1] / _LIFE_SCALE, output[:, 1:]], 1)

    def graph(self, windows: Tensor, latest: Tensor) -> Tensor:
        weights, nearest = self._neighbours(latest)
        return weights.new_zeros(len(latest), self.nodes, self.nodes).scatter(2, nearest, weights)

    def _distances(self, latest: Tensor) -> Tensor:
        """Squared, over the number of features, which stands for sigma squared: [W, N, N]"""
        features = latest.reshape(-1, self.nodes, 1, _FEATURES)
        return (features - features.transpose(1, 2)).square().mean(3)

    def _neighbours(self, latest: Tensor) -> tuple[Tensor, Tensor]:
        """(6): the weight and the index of each node's nearest, itself among them: [W, N, k + 1]"""
        distances = self._distances(latest)
        distances = distances if self.options.dynamic_graph else self.fixed_distances.expand_as(distances)
        closeness, nearest = (-distances).topk(self.summed.count, 2)
        return closeness.exp(), nearest

    def _attend_to_neighbours(self, latest: Tensor) -> Tensor:
        """(7), (8). All windows' graphs go through the layers as one."""
        weights, nearest = self._neighbours(latest)
        target = torch.arange(latest.shape[0] * self.nodes, device=latest.device).view(-1, self.nodes, 1)
        edges = torch.stack([(nearest + target[:, :1]).flatten(), target.expand_as(nearest).flatten()])
        nodes = (self.embed(latest.reshape(-1, self.nodes, _FEATURES)) + self.identity).flatten(0, 1)
        for layer in self.gat:
            nodes = functional.elu(layer(nodes, edges, weights.reshape(-1, 1)))
        return nodes.view(-1, self.nodes, _HIDDEN)

    def estimate(self, output: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        life, curves = self.life_and_curves(output)
        lasts = output[..., 1:].softmax(-1)[..., 0] if self.options.multi_task else outlives(curves, self.horizon)
        return life, curves, 1 - lasts, output[..., 2:]

    def window_loss(self, output: Tensor, targets: Targets) -> Tensor:
        """(17) to (19). The classes are "outlives the horizon", and failing within it in each mode."""
        life = _LIFE_WEIGHT * _LIFE_SCALE**2 * squared_error(output[:, 0], targets)
        if not self.options.multi_task:
            return life
        chances = output[:, 1:].log_softmax(1)
        named = chances.gather(1, targets.mode[:, None] + 1)[:, 0]
        fails = torch.where(targets.mode >= 0, named, chances[:, 1:].logsumexp(1)) * targets.failed
        return life - _FAULT_WEIGHT * torch.where(targets.remaining > self.horizon, chances[:, 0], fails)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.parameters(), self.options.rate, fused=True)]
