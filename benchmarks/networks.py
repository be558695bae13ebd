"""The networks alone. As a command it checks CUDA against the CPU and times it, with no Kafka and no data set:

python benchmarks/networks.py
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from plain import plain_thgnn

from wearline.model.architectures import restore_network
from wearline.model.bundle import Bundle
from wearline.model.devices import choose_device
from wearline.model.front import Front
from wearline.model.runner import Runner
from wearline.model.thgnn import Thgnn
from wearline.pipeline.steps import Graphs
from wearline.schemas.readings import Readings

CPU = torch.device("cpu")
TOLERANCE = 0.01
"""In cycles."""


def per_second(job: Callable[[], object], count: int, seconds: float = 0.5) -> float:
    job()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        job()
        calls += 1
    return count * calls / (time.perf_counter() - start)


def steps_of(bundle: Bundle, units: int, steps: int) -> list[tuple[np.ndarray, Graphs]]:
    """Arguments for `Runner.run`: at each step, a generated reading of each unit, drifting from the training mean."""
    random, front, centre, scale = (
        np.random.default_rng(0),
        Front(bundle),
        bundle.cleaning.conditions.centre,
        bundle.cleaning.scale,
    )
    drift, slots, found = random.normal(0, 2 / steps, (units, scale.shape[1])), np.arange(units), []
    for step in range(1, steps + 1):
        values = centre + scale * (step * drift + random.normal(0, 0.4, drift.shape))
        readings = Readings.of(list(map(str, slots)), slots, np.full(units, step), bundle.profile.names, values)
        found.append((slots, front.assemble(front.preprocess(readings)[0])))
    return found


@torch.no_grad()
def rates(model: str) -> dict[str, float]:
    """Steps a second on one core: as served, host arrays in and out, and eagerly at the best of several batch sizes."""
    bundle = Bundle.load(model)
    served, eager = (Runner(restore_network(bundle), bundle.design, CPU, export) for export in (True, False))
    served.threads = 1
    sizes = [1, 4, 16, 64, 256] if bundle.design.architecture != "thgnn-stream" else [256, 1024, 4096]
    batch = steps_of(bundle, sizes[-1], 2)[-1]
    found = {
        "served": per_second(partial(served.run, *batch), sizes[-1], 1),
        "our module, eager": max(per_second(partial(eager.step, *eager.example(1, size)), size) for size in sizes),
    }
    if isinstance(network := eager.network, Thgnn):
        windows = (torch.randn(size, network.window, len(bundle.profile.inputs)) for size in sizes)
        found["as the equations read, eager"] = max(
            per_second(partial(plain_thgnn, network, each), len(each)) for each in windows
        )
    return found


def check(model: str, device: torch.device) -> bool:
    bundle = Bundle.load(model)
    ours, theirs = (Runner(restore_network(bundle), bundle.design, each) for each in (device, CPU))
    steps = steps_of(bundle, 100, 60)
    steps.append((np.tile(steps[0][0], 5), Graphs.concat([graphs for _, graphs in steps[-5:]])))
    gap = bundle.profile.cap * max(np.abs(ours.run(*step).life - theirs.run(*step).life).max() for step in steps)
    sizes = (256, 4096, 65_536) if bundle.design.architecture == "thgnn-stream" else (256, 4096)
    speeds = (
        f"{per_second(partial(ours.run, *steps_of(bundle, size, 2)[-1]), size):,.0f}/s at {size:,}" for size in sizes
    )
    print(f"{model} on {device}: at most {gap:.5f} cycles from the CPU;", ", ".join(speeds), flush=True)
    return gap <= TOLERANCE


if __name__ == "__main__":
    chosen = choose_device("auto")
    print(
        torch.cuda.get_device_name()
        if chosen.type == "cuda"
        else "There is no GPU: this only compares the CPU with itself."
    )
    sys.exit(sum(not check("cmapss-fd001" + suffix, chosen) for suffix in ("", "-thgnn", "-gat-bilstm")))
