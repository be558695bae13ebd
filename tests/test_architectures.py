"""One conformance suite for every architecture, on every kind of fleet."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from msgspec.structs import replace as changed
from plain import plain_thgnn
from support import assert_same, everything, predict
from torch._subclasses.fake_tensor import FakeTensorMode

from wearline.agents.memory import Memory
from wearline.datasets.dataset import Selection
from wearline.datasets.registry import open_dataset
from wearline.model import captured
from wearline.model.architectures import ARCHITECTURES, build_network, restore_network
from wearline.model.bundle import Bundle, shipped
from wearline.model.gathering import gather
from wearline.model.network import Chunk, Targets
from wearline.model.predictor import Predictor
from wearline.model.runner import Runner
from wearline.model.training import Plan, train
from wearline.pipeline.graphs import CONTEXT, feature_count

CPU = torch.device("cpu")
WINDOW = {"thgnn-stream": {}, "thgnn": {"window": 8}, "gat-bilstm": {"window": 8}}


@cache
def lives_in(folder):
    dataset = open_dataset(folder, Selection("train"))
    return gather(dataset.profile, dataset.batches, dataset.outcomes(), False, print)


def trained(architecture, folder, seed=0):
    return train(*lives_in(folder), Plan(architecture, WINDOW[architecture], seed, updates=6, folds=1), "trial")


@pytest.fixture(
    scope="module",
    params=[(name, f"{fleet}_folder") for name in ARCHITECTURES for fleet in ("pump", "engine", "truck")],
    ids="-".join,
)
def case(request, tmp_path_factory):
    """A bundle that has been to disk, some readings, and its predictions for them."""
    folder = request.getfixturevalue(request.param[1])
    trained(request.param[0], folder).save(place := tmp_path_factory.mktemp("bundle"))
    bundle, readings = Bundle.load(place), everything(open_dataset(folder, Selection("stream")))
    readings = readings.only((readings.unit < 3) & (readings.time <= 60))
    return bundle, readings, predict(bundle, [readings])[0]


def test_every_step_gets_sound_figures_from_a_units_first_reading(case):
    _, readings, found = case
    steps = pd.DataFrame({"unit": readings.unit, "time": readings.time})[readings.event == 0].drop_duplicates()
    assert len(found.query("0 <= rul_low <= rul <= rul_high <= 100 and 0 <= failure_probability <= 1")) == len(steps)
    assert found["rul"].nunique() > 1


def test_it_is_causal(case):
    bundle, readings, whole = case
    altered = replace(readings, values=np.where(readings.time[:, None] <= 30, 1, 1.1) * readings.values)
    assert_same(predict(bundle, [altered])[0].query("time <= 30"), whole.query("time <= 30"), within=0.001)


def test_chunked_equals_whole_and_state_round_trips(case):
    bundle, readings, whole = case
    predictor, found = Predictor(bundle), []
    memory = Memory(bundle.digest, predictor.front, predictor.back)
    cuts = np.sort(np.random.default_rng(0).integers(1, len(readings), size=25))
    for rows in np.split(np.arange(len(readings)), cuts):
        found += predictor.step(readings.only(rows)).predictions
        units = memory.table.names[::-1]
        saved = memory.snapshot(units)
        memory.clear()
        assert memory.restore(units, saved, [0] * len(units)) == []
    np.testing.assert_allclose([each.rul for each in found], whole["rul"], atol=0.002)
    assert all(each.edges for each in predictor.back.details(memory.table.slots(units)))


def test_a_missing_sensor_is_survived(case):
    bundle, readings, whole = case
    found, _ = predict(
        bundle, [replace(readings, values=readings.values * ([1] * 5 + [np.nan] + [1] * 99)[: len(readings.channels)])]
    )
    assert len(found) == len(whole)
    assert np.isfinite(found[["rul", "rul_low", "rul_high", "failure_probability"]]).all(axis=None)
    assert "stale_sensors" in set(found["status"])


def graphs_of(bundle, readings):
    front = Predictor(bundle).front
    graphs = front.assemble(front.preprocess(readings)[0])
    return graphs.unit.astype(np.int64), graphs


def test_the_exported_step_equals_the_torch_module(case):
    bundle, readings, _ = case
    runners = [Runner(restore_network(bundle), bundle.design, CPU, export) for export in (True, False)]
    for found, expected in zip(*(runner.run(*graphs_of(bundle, readings)) for runner in runners), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


def test_threads_change_no_bit(bundle, readings):
    alone, shared = (Runner(restore_network(bundle), bundle.design, CPU) for _ in range(2))
    alone.threads, shared.threads = 1, 4
    slots, graphs = graphs_of(bundle, readings)
    graphs = graphs.take(np.tile(np.arange(len(graphs)), 5))
    slots = np.concatenate([slots + copy * len(graphs.names) for copy in range(5)])
    np.testing.assert_equal(shared.run(slots, graphs), alone.run(slots, graphs))
    np.testing.assert_equal(shared.read(slots), alone.read(slots))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_training_repeats_from_its_seed(architecture, engine_folder):
    first, again, other = (trained(architecture, engine_folder, seed).digest for seed in (1, 1, 2))
    assert first == again != other


def chunk_for(design, steps, units, device="cpu"):
    profile = design.profile
    shapes = (len(profile.inputs), feature_count(design.described)), (CONTEXT,), ()
    numbers = (torch.rand(steps, units, *shape, device=device) for shape in shapes)
    return Chunk(*numbers, torch.zeros(steps, units, len(profile.attributes), dtype=torch.int64, device=device))


def network_for(bundle, architecture, **options):
    design = changed(bundle.design, architecture=architecture, options=options, described=architecture == "gat-bilstm")
    torch.manual_seed(0)
    network = build_network(design).eval()
    network.prepare(Chunk(*(each[0] for each in chunk_for(design, 1, 100))))
    return network, design


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nothing_is_left_on_the_host_when_the_network_is_on_a_gpu(architecture):
    """Fake tensors have a device but no data, and refuse to mix devices."""
    network, design = network_for(Bundle.load("scania-generated"), architecture)
    with FakeTensorMode(), torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
        for module in network.modules():
            for held in (module._parameters, module._buffers):
                held |= {
                    key: torch.empty(each.shape, dtype=each.dtype, device="cuda")
                    for key, each in held.items()
                    if each is not None
                }
        chunk = chunk_for(design, 3, 2, "cuda")
        output, state = network(chunk, network.init_state(2))
        ones = torch.ones(3, 2, device="cuda")
        loss = network.loss(chunk, Targets(ones, ones, ones.long() - 1, ones))
        results = *network.estimate(output), state, network.adjacency(state), loss
    assert {each.device.type for each in results} == {"cuda"}


def test_padding_to_a_captured_size_changes_nothing(bundle, readings, monkeypatch):
    """Only CUDA's own recording is replaced: as there, a replay reads and writes fixed tensors."""
    replays = []

    @torch.no_grad()
    def capture(step, inputs):
        outputs = step(*inputs)
        return captured.Capture(
            lambda: replays.append([*map(torch.Tensor.copy_, outputs, step(*inputs))]), inputs, outputs
        )

    monkeypatch.setattr(captured, "capture", capture)
    plain, padded = (Runner(restore_network(bundle), bundle.design, CPU, export=False) for _ in range(2))
    padded.step = captured.CapturedStep(padded.step, [padded.example(1, size) for size in (4, 32)])
    slots, graphs = graphs_of(bundle, readings)
    for time in range(150, 260):
        rows = graphs.time == time
        np.testing.assert_allclose(
            *(each.run(slots[rows], graphs.take(rows)).life for each in (padded, plain)), atol=1e-5
        )
    assert len(replays) > 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_equals_the_cpu(case):
    bundle, readings, whole = case
    predictor = Predictor(bundle, torch.device("cuda"))
    steps = [predictor.step(readings.only(readings.time == time)) for time in np.unique(readings.time)]
    np.testing.assert_allclose([each.rul for step in steps for each in step.predictions], whole["rul"], atol=0.01)


def test_thgnn_equals_its_equations_and_has_the_papers_size():
    network, _ = network_for(Bundle.load("cmapss-fd001"), "thgnn")
    windows = torch.randn(5, 50, 14)
    torch.testing.assert_close(network.read(windows, windows[:, 0, :0])[:, 0], plain_thgnn(network, windows))
    assert sum(each.numel() for name, each in network.named_parameters() if "probe" not in name) == pytest.approx(
        10_458, rel=0.2
    )


def test_thgnn_leaves_out_only_snapshots_too_old_to_matter():
    network = restore_network(Bundle.load("cmapss-fd001-thgnn")).eval()
    windows = torch.randn(50, 50, 14, generator=torch.manual_seed(0)).cumsum(1) / 5
    assert network.skipped > 10
    found = network.read(windows, windows[:, 0, :0])[:, 0]
    torch.testing.assert_close(found, plain_thgnn(network, windows), atol=0.01 / 125, rtol=0)
    assert network.train().skipped == 0


@pytest.mark.parametrize(
    ("architecture", "option"),
    [("thgnn", {"mapping": name}) for name in ("film-linear", "per-type", "none")]
    + [("thgnn", {"aggregation": name}) for name in ("mean", "last")]
    + [("thgnn", {"patch": 5}), ("thgnn", {"encoder": "attention"}), ("thgnn-stream", {"graph": False})]
    + [("gat-bilstm", {name: False}) for name in ("dynamic_graph", "cross_attention", "gated_fusion", "multi_task")],
    ids=str,
)
def test_each_ablation_changes_the_answer_and_is_served(bundle, architecture, option):
    (whole, design), (ablated, _) = network_for(bundle, architecture), network_for(bundle, architecture, **option)
    inputs = *chunk_for(design, 4, 3), whole.init_state(3)
    with torch.no_grad():
        before, after, served = (
            torch.cat([each.flatten() for each in Runner(network, design, CPU, export).step(*inputs)[:4]])
            for network, export in ((whole, False), (ablated, False), (ablated, True))
        )
    assert not torch.equal(before, after)
    torch.testing.assert_close(served, after, atol=1e-4, rtol=1e-4)


def test_every_promised_bundle_is_shipped_and_loads():
    papers = [f"{fleet}-{name}" for fleet in ("cmapss-fd001", "ncmapss") for name in ("thgnn", "gat-bilstm")]
    assert set(shipped()) == {"demo", "ncmapss", "scania-generated", *(f"cmapss-fd00{n}" for n in "1234"), *papers}
    for name in shipped():
        restore_network(bundle := Bundle.load(name))
        assert (bundle.name, bundle.training["seed"]) == (name, 0)
