"""`thgnn`: "Temporal and Heterogeneous Graph Neural Network for Remaining Useful Life Prediction", equations 3 to 20.

docs/models.md lists the choices made where the paper is vague.
"""

from typing import Literal, Self

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import Chunk, Recipe, Shape, Size, Targets, mode_loss, unit_length
from .survival import outlives
from .windowed import Windowed, squared_error

_NEGLIGIBLE = 1e-4
"""Outside training, the oldest snapshots are left out if their Hawkes weights add up to less than this."""


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    window: Size = 50
    node: Size = 16
    bottleneck: Size = 4
    encoder: Literal["gru", "attention"] = "gru"
    mapping: Literal["film", "film-linear", "per-type", "none"] = "film"
    aggregation: Literal["hawkes", "mean", "last"] = "hawkes"
    patch: Size = 1
    """So many steps are averaged into one snapshot, which has one graph."""
    rate: float = 0.005

    def __post_init__(self) -> None:
        if self.window % self.patch:
            raise ValueError("patch must divide window")


class Thgnn(Windowed):
    """Shapes: W windows, S snapshots in each, N nodes, d numbers for each node.

    The mapping has the numbers first and the steps last: with so few numbers to a node, any other layout is several
    times slower.
    """

    recipe = Recipe(updates=2000, lives=25, refit=False, block=8)
    node_types: Tensor
    skipped = 0

    def __init__(self, shape: Shape, options: Options) -> None:
        inputs, d = len(shape.node_of_input), options.node
        super().__init__(shape, options.window, inputs, 0)
        self.options, self.nodes = options, len(shape.type_of_node)
        self.register_buffer("node_types", torch.tensor(shape.type_of_node), persistent=False)
        if options.encoder == "gru":
            self.gru = nn.GRU(inputs, d, batch_first=True)
        else:
            self.embed, self.attend = nn.Linear(inputs, d), nn.Linear(d, 3 * d)
            self.position = nn.Parameter(0.1 * torch.randn(options.window, d))
        self.expand = nn.Linear(d, d * self.nodes)
        widths = [d, d] if options.mapping == "film-linear" else [d, options.bottleneck, d]
        self.layers = list(zip(widths[1:], widths, strict=False))
        fans = torch.cat([torch.full((outs * (ins + 1),), ins) for outs, ins in self.layers])
        for index, places in enumerate(torch.arange(len(fans)).split([outs * (ins + 1) for outs, ins in self.layers])):
            outs = self.layers[index][0]  # theta holds each layer's weights, and then its biases
            places = torch.cat([places[:-outs].view(outs, -1), places[-outs:, None]], 1)
            self.register_buffer(f"places{index}", places, persistent=False)
        copies = max(shape.type_of_node) + 1 if options.mapping == "per-type" else 1
        self.theta = nn.Parameter(torch.randn(len(fans), copies) / fans[:, None] ** 0.5)
        self.alpha, self.beta = nn.Linear(d, len(fans)), nn.Linear(d, len(fans))
        self.mu = nn.Parameter(torch.tensor(0.1))
        self.w_nei, self.w_self, self.w_all = (nn.Linear(d, d, bias=False) for _ in range(3))
        self.w_out = nn.Linear(d, 1, bias=False)
        nn.init.constant_(self.w_out.weight, 1 / d)  # else the last activation may start on its flat side
        self.fault_probe = nn.Linear(d, shape.fault_modes)

    def train(self, mode: bool = True) -> Self:
        self.skipped = 0 if mode else int((self._excitement().cumsum(0) < _NEGLIGIBLE).sum())
        return super().train(mode)

    def encode(self, chunk: Chunk) -> tuple[Tensor, Tensor]:
        return chunk.features[..., 0] + chunk.features[..., 1], chunk.context[..., :0]

    def read(self, windows: Tensor, latest: Tensor) -> Tensor:
        d, nodes, joint = self.options.node, self.nodes, self._encode_jointly(windows)
        snapshots = joint[:, -1:] if self.options.aggregation == "last" else joint
        if self.options.patch > 1 and self.options.aggregation != "last":
            snapshots = joint.reshape(-1, self.window // self.options.patch, self.options.patch, d).mean(2)
        # (11), (13), (14): each node's messages are summed over nodes and snapshots at once, with A = (Z Z' + 1) / 2
        snapshots, weights = snapshots[:, self.skipped :], self._excitement()[self.skipped :, None]
        weights = weights / (2 * nodes * weights.sum())
        ones, stacked = torch.ones_like(snapshots[..., :1]), snapshots.shape[1] * nodes
        sent = self._embed(torch.cat([snapshots, ones], 2) * weights).view(-1, stacked, d)
        likeness = self._likeness(snapshots.reshape(-1, d)).view(-1, stacked, nodes)
        heard = likeness.transpose(1, 2) @ sent + sent.sum(1, keepdim=True)  # [W, N, d]
        own = self._embed(torch.cat([joint[:, -1], ones[:, -1]], 1)).view(-1, nodes, d)
        combined = functional.leaky_relu(self.w_nei(heard) + self.w_self(own))  # (16)
        pooled = functional.leaky_relu(self.w_all(combined)).mean(1)  # (17), (18)
        return torch.cat([functional.leaky_relu(self.w_out(pooled)), self.fault_probe(pooled.detach())], 1)  # (19)

    def graph(self, windows: Tensor, latest: Tensor) -> Tensor:
        return (self._likeness(self._encode_jointly(windows)[:, -1]) + 1) / 2

    def _encode_jointly(self, windows: Tensor) -> Tensor:
        """(3): [W, steps, d]"""
        if self.options.encoder == "gru":
            return self.gru(windows)[0]
        joint = self.embed(windows) + self.position
        query, key, value = self.attend(joint).chunk(3, 2)
        return joint + (query @ key.transpose(1, 2) / self.options.node**0.5).softmax(2) @ value

    def _embed(self, joint: Tensor) -> Tensor:
        """[..., d + 1], of which the last multiplies the bias, gives H: [..., N * d]"""
        weight = _with_bias(self.expand).view(self.options.node, self.nodes, -1)
        return joint @ weight.permute(2, 1, 0).flatten(1)

    def _likeness(self, joint: Tensor) -> Tensor:
        """[steps, d] gives Z Z': [steps, N, N]"""
        d, nodes = self.options.node, self.nodes
        embedded = torch.addmm(self.expand.bias[:, None], self.expand.weight, joint.T).view(d, -1)
        z = unit_length(self._map(embedded)).view(d * nodes, -1).T.reshape(-1, d, nodes)
        return z.transpose(1, 2) @ z

    def _map(self, embedded: Tensor) -> Tensor:
        """(5) or (6) to (10): Z from H, each [d, N * steps]. A row of ones under a layer's inputs gives its bias."""
        if self.options.mapping == "none":
            return embedded
        ones, film = torch.ones_like(embedded[:1]), torch.stack([_with_bias(self.alpha), _with_bias(self.beta)])
        values = given = torch.cat([embedded, ones])
        for index, (outs, ins) in enumerate(self.layers):
            values = torch.cat([functional.leaky_relu(values), ones]) if index else values
            places = self.get_buffer(f"places{index}")
            theta = self.theta[places]  # [outs, ins + 1, copies]
            if self.options.mapping == "per-type":
                values = (theta[..., self.node_types, None] * values.view(ins + 1, self.nodes, -1)).sum(1).flatten(1)
                continue
            # (7) to (9): a weight is alpha * theta + beta + theta. Each term meets its input before they are summed.
            theta, rows = theta[..., 0], film[:, places].transpose(0, 1).flatten(0, 2)
            terms = functional.leaky_relu(rows @ given, inplace=True).view(2 * outs, ins + 1, -1) * values
            shares = torch.cat([theta, torch.ones_like(theta)], 1)[:, None]
            values = torch.addmm((shares @ terms.view(outs, 2 * (ins + 1), -1)).view(outs, -1), theta, values)
        return values

    def _excitement(self) -> Tensor:
        """(15): [S]"""
        ages = self.ages[-1:] if self.options.aggregation == "last" else self.ages[:: self.options.patch]
        return (-self.mu * ages * float(self.options.aggregation == "hawkes")).softmax(0)

    def estimate(self, output: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        life, curves = self.life_and_curves(output)
        return life, curves, 1 - outlives(curves, self.horizon), output[..., 1:]

    def window_loss(self, output: Tensor, targets: Targets) -> Tensor:
        """(20). The probe that names failing parts is ours, and sends no gradient into the paper's network."""
        near = targets.remaining < self.horizon
        return squared_error(output[:, 0], targets) + 0.01 * near * mode_loss(output[:, 1:], targets.mode)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.parameters(), self.options.rate, fused=True)]


def _with_bias(layer: nn.Linear) -> Tensor:
    return torch.cat([layer.weight, layer.bias[:, None]], 1)
