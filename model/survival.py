"""The survival head: one distribution over remaining life, from which every figure in a prediction comes.

The distribution lies on `BINS + 1` evenly spaced knots from 0 to the cap. The network gives the hazard of each knot
below the cap: the chance that life ends there, given that it reaches it. A true remaining life between two knots is
shared between them, in the proportion that keeps the mean exact. Spans here are shares of the cap.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..pipeline.kernel import kernel
from ..schemas.columns import Array

BINS = 25
EDGES = (np.arange(BINS) + 0.5) / BINS
"""The span that a life must exceed to outlive each knot."""


def negative_log_likelihood(logits: Tensor, remaining: Tensor, failed: Tensor) -> Tensor:
    """For each step. A censored life, or one beyond the cap, survives the knots that it passes and fails at none."""
    passed = remaining[..., None] * BINS - torch.arange(BINS, device=logits.device)  # [..., BINS]
    survives = passed.clamp(0, 1)
    fails = (1 - passed.abs()).clamp(min=0) * failed[..., None]
    return ((survives + fails) * functional.softplus(logits) - fails * logits).sum(-1)


def survival(logits: Tensor) -> Tensor:
    """[..., BINS]: the chance of outliving each knot. Its mean over the knots is the mean of the capped life."""
    return torch.sigmoid(-logits).clamp(min=1e-12).log().cumsum(-1).exp()  # softplus is slow in ONNX Runtime


def outlives[Curves: (Array, Tensor)](curves: Curves, span: float) -> Curves:
    """The chance that more than `span` is left. A knot's mass is spread evenly over the bin around it."""
    place = min(span * BINS + 0.5, BINS)
    knot = min(int(place), BINS - 1)
    before = curves[..., knot - 1] if knot else 1.0
    return before + (place - knot) * (curves[..., knot] - before)  # pyright: ignore


def kaplan_meier(ends: Array, failed: Array, spans: Array, entries: Array | None = None) -> Array:
    """The share of lives that exceed each span. A life counts from its entry, and a censored one until its end."""
    times, failures = np.unique(ends[failed], return_counts=True)
    entered = len(ends) if entries is None else np.searchsorted(np.sort(entries), times, "right")
    at_risk = entered - np.searchsorted(np.sort(ends), times)
    return np.r_[1, np.cumprod(1 - failures / np.maximum(at_risk, failures))][np.searchsorted(times, spans, "right")]


@kernel
def quantile(curves: Array, level: float) -> Array:
    found = np.ones(len(curves))
    for row in range(len(curves)):
        before = 1.0
        for knot in range(BINS):
            after = curves[row, knot]
            if after < 1 - level:
                found[row] = max(knot - 0.5 + (before - 1 + level) / (before - after), 0.0) / BINS
                break
            before = after
    return found
