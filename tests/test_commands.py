"""The `wearline` command, run as users run it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml
from rig import healthy_worker
from support import ROOT, assert_same, predict, started, until, wearline

from wearline.bus.broker import free_port
from wearline.bus.cluster import Cluster
from wearline.bus.jars import kafka_jars
from wearline.cli.main import parser
from wearline.datasets.dataset import Selection
from wearline.datasets.registry import open_dataset
from wearline.model.bundle import SHIPPED, Bundle


def test_demo(tmp_path):
    kafka_jars()  # else a bare machine shows their download
    done = wearline("demo", cwd=tmp_path)
    assert re.search(r"days left.*raised.*Report: wearline-demo/report\.html\n$", done.stdout, re.DOTALL)
    assert done.stderr == ""
    report = (tmp_path / "wearline-demo" / "report.html").read_text()
    assert "<svg" in report
    assert not re.search(r"src=|href=|https?:|<script", report)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_evaluation_leaves_no_process(pump_folder, tmp_path, signal_number):
    (scratch := tmp_path / "scratch").mkdir()
    arguments = "evaluate", pump_folder, "--model", "demo", "--rate", 20, "--out", tmp_path / "out"
    with started(*arguments, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE) as process:
        until(lambda: list(tmp_path.glob("out/.trial-*/predictions/part-*1.parquet")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        assert process.wait(30) in (130, -signal.SIGKILL)
        assert b"Traceback" not in process.stderr.read()

    def running(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    assert children
    until(lambda: not any(map(running, children)), 5)
    assert signal_number == signal.SIGKILL or not list(scratch.glob("wearline-*"))


def test_a_worker_stops_whichever_of_its_threads_takes_the_signal(cluster, topics):
    with healthy_worker(cluster, topics, "--model", "demo") as process:
        others = sorted(thread.id for thread in process.threads() if thread.id != process.pid)
        os.kill(next(filter(takes_signals, others)), signal.SIGTERM)  # Linux offers it to that thread first
        assert process.wait(30) == 0


def takes_signals(thread):
    return "SigBlk:\t0000000000000000" in Path(f"/proc/{thread}/status").read_text()


def test_evaluate_on_a_given_cluster_cleans_up_and_agrees_with_predict(cluster, pump_folder, tmp_path):
    damage = "--dropout", 0.1, "--spikes", 0.01, "--noise", 0.01, "--seed", 3
    kafka = "--bootstrap", cluster.bootstrap, "--prefix", "mine."
    wearline("evaluate", pump_folder, "--model", "demo", *kafka, *damage, "--rate", 2000, "--out", tmp_path / "a")
    until(lambda: not [name for name in cluster.admin.list_topics(timeout=5).topics if name.startswith("mine.")], 10)
    wearline("predict", pump_folder, "--model", "demo", *damage, "--out", tmp_path / "p.parquet")
    assert_same(pd.read_parquet(tmp_path / "a" / "predictions"), pd.read_parquet(tmp_path / "p.parquet"))
    assert_same(pd.read_parquet(tmp_path / "a" / "events"), pd.read_parquet(tmp_path / "p.events.parquet"))
    wearline("evaluate", pump_folder, "--predictions", tmp_path / "a" / "predictions", "--out", tmp_path / "b")
    streamed, scored = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in "ab")
    assert streamed["last_cycle"] == scored["last_cycle"]
    assert streamed["last_cycle"]["n"] == 20
    assert streamed["latency"]["n"] == streamed["all_cycles"]["n"] == streamed["stream"]["readings"]


def test_a_units_name_stays_text_in_the_report(pump_folder, tmp_path):
    folder = shutil.copytree(pump_folder, tmp_path / "data")
    for file in folder.glob("test_*"):
        file.write_text(file.read_text().replace("pump-", "<script>../"))
    wearline("predict", folder, "--model", "demo", "--out", tmp_path / "p.parquet")
    wearline("evaluate", folder, "--predictions", tmp_path / "p.parquet", "--out", tmp_path)
    report = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;../" in report
    assert "<script" not in report


def test_training_repeats_from_its_seed_without_the_test_files_and_learns(pump_folder, pumps, tmp_path):
    folder = shutil.copytree(pump_folder, tmp_path / "data", ignore=shutil.ignore_patterns("test_*"))
    for data, out in ((pump_folder, "a"), (folder, "b")):
        assert "100%" in wearline("train", data, "--updates", 120, "--out", tmp_path / out).stderr
    first, second = (Bundle.load(tmp_path / out) for out in "ab")
    assert first.digest == second.digest
    assert first.training["validation"]["lives"] == 40
    assert first.training["validation"]["rmse"] < 15
    assert len(predict(first, open_dataset(pump_folder, Selection("stream")).batches())[0]) > 1000


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("predict nowhere --model demo --out p.parquet", "nowhere does not exist"),
        ("predict . --model demo --out p.parquet", "no data set"),
        ("predict {pumps} --model nothing --out p.parquet", "cmapss-fd001"),
        ("predict {pumps} --model damaged --out p.parquet", "damaged"),
        ("predict {pumps} --model future --out p.parquet", "upgrade wearline"),
        ("evaluate {pumps} --model cmapss-fd001 --out out", "use --model demo"),
        ("evaluate {pumps} --out out", "--model"),
        ("evaluate {pumps} --model demo --out sink", "another --out"),
        ("replay {pumps} --dropout 10", "from 0 to 1"),
        ("replay {pumps} --split validation", "--split test or train"),
        ("run --model demo --bootstrap 127.0.0.1:{unused}", "wearline broker"),
        ("run --model demo --agents graph", "both or neither"),
        ("watch --bootstrap {kafka} --prefix none.", "wearline run"),
        ("broker --port {kafka_port}", "another --port"),
        ("train {pumps} --out sink", "not a bundle"),
        ("generate scania --to damaged", "other files"),
    ],
)
def test_a_mistake_gives_one_line_of_advice(cluster, pump_folder, tmp_path, command, advice):
    (tmp_path / "sink" / "predictions").mkdir(parents=True)
    weights = shutil.copytree(SHIPPED / "demo", tmp_path / "damaged") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    card = shutil.copytree(SHIPPED / "demo", tmp_path / "future") / "bundle.json"
    card.write_text(json.dumps({"format": 2}))
    facts = {
        "pumps": pump_folder,
        "unused": free_port(),
        "kafka": cluster.bootstrap,
        "kafka_port": cluster.bootstrap.split(":")[1],
    }
    (line,) = wearline(*command.format(**facts).split(), status=1, cwd=tmp_path).stderr.splitlines()
    assert advice in line


def test_the_compose_files_services_work_together_outside_docker(tmp_path):
    """Only addresses, paths and the rate are changed. The broker is `wearline broker`, and restarts on its folder."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", []))
    assert parser().parse_args(shlex.split(services["model-gpu"]["command"])).device == "cuda"
    wearline(*re.search(r"RUN wearline (.*)", (ROOT / "Dockerfile").read_text())[1].split(), cwd=tmp_path)
    port, pages = free_port(), {name: free_port() for name in ("agents", "model", "sink")}

    def command(name):
        changes = {
            "kafka:19092": f"127.0.0.1:{port}",
            "0.0.0.0": "127.0.0.1",
            "6066": pages.get(name),
            "/out": "out",
            "200": 20_000,
        }
        return [changes.get(word, word) for word in shlex.split(services[name]["command"])]

    def healthy(name):
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{pages[name]}/healthz").status == 200

    expected, _ = predict(Bundle.load("demo"), open_dataset(tmp_path / "fleet", Selection("stream")).batches())
    broker = "broker", "--port", port, "--dir", tmp_path / "kafka"
    with started(*broker, stdout=subprocess.PIPE) as first:
        assert b"listening" in first.stdout.readline()
        wearline(*command("simulator"), cwd=tmp_path)
        first.terminate()
        assert first.wait(60) == 0
    with started(*broker, stdout=subprocess.PIPE) as second, ExitStack() as stack:
        second.stdout.readline()
        assert Cluster(f"127.0.0.1:{port}", quiet=True).describe(["sensor.readings"])
        workers = [stack.enter_context(started(*command(name), cwd=tmp_path)) for name in pages]
        until(lambda: all(map(healthy, pages)))
        until(lambda: len(pd.read_parquet(tmp_path / "out" / "predictions")) >= len(expected))
        for worker in workers:
            worker.terminate()
        assert [worker.wait(30) for worker in workers] == [0, 0, 0]
    assert_same(pd.read_parquet(tmp_path / "out" / "predictions"), expected)
