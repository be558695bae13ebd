"""`thgnn-stream`: THGNN as a recurrence, so that a reading costs one step and the model remembers the whole life.

Equation numbers are those of the THGNN paper. docs/models.md says where this departs from them.
"""

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..pipeline.graphs import CONTEXT, FEATURES
from . import survival
from .muon import Muon
from .network import (
    Chunk,
    Network,
    Recipe,
    Shape,
    Size,
    Targets,
    membership,
    mix,
    mode_loss,
    unit_length,
    weighted_mean,
)

_HAWKES_BLOCK = 64
_FAULT_WEIGHT, _FAULT_SHOWS_WITHIN = 0.3, 0.4


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    memory: Size = 32
    """The width of the unit's recurrent state."""
    node: Size = 8
    bottleneck: Size = 4
    head: Size = 64
    dropout: float = 0.0
    graph: bool = True
    whitening: float = 0.01
    rate: float = 0.02
    decay: float = 0.1
    jitter: float = 0.5
    """See `batches.JITTER`."""


class ThgnnStream(Network):
    """Shapes: T steps, B units, C inputs, N nodes, d numbers for each node, k in the bottleneck."""

    recipe = Recipe(updates=1000, lives=None, refit=True, block=512)
    members: Tensor
    node_types: Tensor
    category_starts: Tensor
    context_mean: Tensor
    context_scale: Tensor
    whitener: Tensor

    def __init__(self, shape: Shape, options: Options) -> None:
        super().__init__(shape)
        self.options = options
        inputs, self.nodes = len(shape.node_of_input), len(shape.type_of_node)
        memory, d, k = options.memory, options.node, options.bottleneck
        self.sizes = [memory, memory, self.nodes * d, self.nodes * k]
        self.state_size = sum(self.sizes)

        self.register_buffer("members", membership(shape) / membership(shape).sum(0).sqrt(), persistent=False)
        self.register_buffer("node_types", torch.tensor(shape.type_of_node), persistent=False)
        starts = torch.tensor([0, *(count + 1 for count in shape.categories)]).cumsum(0)
        self.register_buffer("category_starts", starts[:-1], persistent=False)
        self.register_buffer("context_mean", torch.zeros(CONTEXT))
        self.register_buffer("context_scale", torch.ones(CONTEXT))
        self.register_buffer("whitener", torch.eye(inputs))

        self.joint = nn.Linear(inputs * FEATURES, memory)
        self.joint_context = nn.Linear(CONTEXT, memory, bias=False)
        self.attributes = nn.Parameter(torch.zeros(int(starts[-1]) * memory))
        self.recurrence = nn.LSTM(memory, memory)
        self.own = nn.Parameter(torch.randn(inputs, FEATURES, d) / (3 * FEATURES) ** 0.5)
        self.types = nn.Parameter(torch.zeros((max(shape.type_of_node) + 1) * d))
        self.expand = nn.Linear(memory, self.nodes * d)
        self.film, self.up = nn.Linear(d, 3 * k), nn.Linear(k, k)
        self.log_mu = nn.Parameter(torch.tensor(-1.5))
        self.combine = nn.Linear(2 * d, d)
        self.pool = nn.Linear(self.nodes * d, memory)
        self.hidden = nn.Linear(2 * memory + CONTEXT, options.head)
        self.heads = nn.Linear(options.head, survival.BINS + shape.fault_modes)
        nn.init.constant_(self.heads.bias[: survival.BINS], -3)

    def prepare(self, steps: Chunk) -> None:
        self.context_mean.copy_(steps.context.mean(0))
        self.context_scale.copy_(1 / (steps.context.std(0) + 0.1))
        if self.options.whitening:
            noise = steps.features[..., 1] - steps.features[..., 2]
            noise = noise / noise.std(0).clamp(min=1e-3)
            variances, axes = torch.linalg.eigh((noise.T @ noise / len(noise)).double())
            self.whitener.copy_(axes * (variances.clamp(min=0) + self.options.whitening).rsqrt() @ axes.T)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the matrices: the features are much alike, which leaves Adam's steps badly conditioned."""
        matrices = [each for each in self.parameters() if each.ndim == 2 and min(each.shape) >= 16]
        others = [each for each in self.parameters() if not any(each is matrix for matrix in matrices)]
        rate, decay = self.options.rate, self.options.decay
        return [
            Muon(matrices, rate, decay),
            torch.optim.AdamW(others, rate, weight_decay=decay, fused=True),
        ]

    def forward(self, chunk: Chunk, state: Tensor) -> tuple[Tensor, Tensor]:
        options = self.options
        hidden, cell, heard, mapped = state.split(self.sizes, 1)
        features = chunk.features.flatten(2)  # [T, B, C * features]
        context = (chunk.context - self.context_mean) * self.context_scale
        weight = (self.whitener @ self.joint.weight.view(options.memory, -1, FEATURES)).flatten(1)
        summary = functional.linear(features, weight, self.joint.bias) + self.joint_context(context)
        if len(self.category_starts):
            summary = summary + self.attributes.view(-1, options.memory)[chunk.attributes + self.category_starts].sum(2)
        summary = functional.dropout(functional.silu(summary), options.dropout, self.training)
        memory, (hidden, cell) = self.recurrence(summary, (hidden[None].contiguous(), cell[None].contiguous()))  # (3)
        if options.graph:
            pooled, heard, mapped = self._graph(features, memory, chunk.elapsed, heard)
            summary = summary + pooled
        top = functional.silu(self.hidden(torch.cat([memory, summary, context], 2)))
        output = self.heads(functional.dropout(top, options.dropout, self.training))
        return output, torch.cat([hidden[0], cell[0], heard, mapped], 1)

    def _graph(self, features: Tensor, memory: Tensor, elapsed: Tensor, heard: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Steps lie along the last axis: with so few numbers to a node, any other layout is several times slower."""
        d, k, nodes = self.options.node, self.options.bottleneck, self.nodes
        own = (self.own[..., None] * self.members[:, None, None]).view(-1, d * nodes)
        bias = self.types.view(-1, d)[self.node_types].T.flatten() + self.expand.bias
        given = torch.cat([features, memory], 2).flatten(0, 1)
        embedded = torch.addmm(bias[:, None], torch.cat([own.T, self.expand.weight], 1), given.T)
        embedded = functional.leaky_relu(embedded).view(d, nodes, -1)  # H: [d, N, T * B]
        # (7) to (10), with FiLM on the bottleneck's activations, so that no matrix is built for each node
        down, scale, shift = mix(self.film, embedded).split(k)
        mapped = unit_length(mix(self.up, functional.leaky_relu(down * (1 + scale) + shift)))  # Z: [k, N, T * B]
        # (11) and (13): with A = (Z Z' + 1) / 2, A H is found without building A
        messages = embedded.sum(1, keepdim=True)
        for z in mapped.split(1):
            messages = messages + z * (z * embedded).sum(1, keepdim=True)
        excited, heard = self._hawkes(messages.view(d * nodes, -1).T.view(*elapsed.shape, -1), elapsed, heard)
        combined = mix(self.combine, torch.cat([excited.flatten(0, 1).T.reshape(d, nodes, -1), embedded]))  # (16), (17)
        pooled = self.pool(functional.leaky_relu(combined).view(d * nodes, -1).T)  # (18), with learned weights
        return pooled.view_as(memory), heard, mapped.view(k * nodes, -1)[:, -heard.shape[0] :].T

    def _hawkes(self, messages: Tensor, elapsed: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        """(14), (15) as `m = decay * m + (1 - decay) * message`, with `decay = exp(-mu * elapsed)`, in blocks.

        `messages` are sums over the nodes, [T, B, d * N]. Returns `m` at each step, and at the last.
        """
        blocks, spans, messages = [], (self.log_mu.exp() * elapsed).T, messages.transpose(0, 1)
        for start in range(0, len(elapsed), _HAWKES_BLOCK):
            block, span = messages[:, start : start + _HAWKES_BLOCK], spans[:, start : start + _HAWKES_BLOCK]
            clock = span.cumsum(1)[..., None]  # [B, T, 1]
            decay = (clock.transpose(1, 2) - clock).clamp(max=0).exp().tril()  # [B, now, then]
            gain = (1 - (-span).exp())[:, None] / (2 * self.nodes)
            blocks.append((decay * gain) @ block + (-clock).exp() * heard[:, None])
            heard = blocks[-1][:, -1]
        return torch.cat(blocks, 1).transpose(0, 1), heard

    def estimate(self, output: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        curves = survival.survival(output[..., : survival.BINS])
        return curves.mean(-1), curves, 1 - survival.outlives(curves, self.horizon), output[..., survival.BINS :]

    def loss(self, chunk: Chunk, targets: Targets) -> Tensor:
        output, _ = self(chunk, self.init_state(chunk.elapsed.shape[1]))
        loss = survival.negative_log_likelihood(output[..., : survival.BINS], targets.remaining, targets.failed)
        if output.shape[-1] > survival.BINS + 1:
            shows = targets.remaining < _FAULT_SHOWS_WITHIN
            loss = loss + _FAULT_WEIGHT * shows * mode_loss(output[..., survival.BINS :], targets.mode)
        return weighted_mean(loss, targets.weight)

    def adjacency(self, state: Tensor) -> Tensor:
        mapped = state.split(self.sizes, 1)[3].unflatten(1, (-1, self.nodes))
        return (mapped.transpose(1, 2) @ mapped + 1) / 2
