"""The peer: Quix Streams, exactly once, with no model, with our recurrent step, or with the paper's THGNN.

It does no cleaning and raises no alarms. `peer.py` runs it in an environment of its own.
"""

import sys
import tempfile
from collections.abc import Callable
from typing import Any

from quixstreams import Application, State


def model(kind: str) -> Callable[[dict[str, Any], State], dict[str, Any]]:
    import torch
    from plain import plain_thgnn

    from wearline.model.architectures import restore_network
    from wearline.model.bundle import Bundle
    from wearline.model.runner import Runner
    from wearline.pipeline.graphs import CONTEXT, FEATURES

    bundle = Bundle.load("cmapss-fd001" if kind == "step" else "cmapss-fd001-thgnn")
    runner = Runner(restore_network(bundle), bundle.design, torch.device("cpu"), export=kind == "step")
    mean, scale = (torch.tensor(each[0]).float() for each in (bundle.cleaning.conditions.centre, bundle.cleaning.scale))
    rest = torch.zeros(1, 1, CONTEXT), torch.ones(1, 1), torch.zeros(1, 1, 0).long()
    network: Any = runner.network
    names, empty = bundle.profile.names, bytes(4 * (network.state_size if kind == "step" else network.sizes[1]))

    @torch.inference_mode()
    def step(reading: dict[str, Any], state: State) -> dict[str, Any]:
        scores = (torch.tensor([reading["values"][each] for each in names]) - mean) / scale
        before = torch.frombuffer(bytearray(state.get_bytes("state", empty)), dtype=torch.float32)
        if kind == "step":
            life, *_, after = runner.step(scores[:, None].repeat(1, 1, 1, FEATURES), *rest, before[None])
        else:
            after = torch.cat([before[len(scores) :], scores])
            life = plain_thgnn(network, after.view(1, -1, len(scores)))
        state.set_bytes("state", after.numpy().tobytes())
        return answer(reading, life.item() * bundle.profile.cap)

    return step


def answer(reading: dict[str, Any], rul: float = 0.0) -> dict[str, Any]:
    return {"unit": reading["unit"], "time": reading["time"], "rul": rul}


def main(bootstrap: str, readings: str, predictions: str, group: str, kind: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            bootstrap,
            consumer_group=group,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            commit_interval=1.0,
            state_dir=folder,
            loglevel="WARNING",
            consumer_extra_config={"fetch.queue.backoff.ms": 10},
        )
        frame = app.dataframe(app.topic(readings)).filter(lambda reading: "values" in reading)
        frame = frame.apply(answer) if kind == "none" else frame.apply(model(kind), stateful=True)
        frame.to_topic(app.topic(predictions))
        app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
