"""The short run of the fault harness."""

import subprocess
import sys

import pytest
from clusters import brokers
from faults import Harness
from support import publish

from wearline.bus.cluster import Cluster


def test_a_split_deployment_on_three_brokers_loses_and_doubles_nothing(tmp_path):
    faults = [
        "kill_sink",
        "scale_out",
        "kill_broker",
        "pause",
        "fill_disk",
        "scale_in",
        "second_sink",
        "kill_in_recovery",
    ]
    with brokers(tmp_path, 3) as nodes:
        assert Harness(tmp_path, nodes, "demo", split=True, seed=0).run(faults) > 5000


def test_offsets_are_found_at_once_after_the_broker_has_restarted(tmp_path):
    with brokers(tmp_path, 1) as (node,):
        cluster = Cluster(node.bootstrap, quiet=True)
        cluster.create_missing({"topic": {}}, 1)
        publish(cluster, "topic", ["key"], [b"value"])
        assert cluster.offsets("topic", [0], end=True) == {0: 1}
        node.kill()
        node.launch()
        node.wait_until_ready()
        assert cluster.offsets("topic", [0], end=True) == {0: 1}


def test_a_lone_broker_that_crashed_does_not_lose_its_partitions_while_it_starts(tmp_path):
    """That is when Kafka can drop a commit's markers."""
    with brokers(tmp_path, 1) as (node,):
        Cluster(node.bootstrap, quiet=True).create_missing({"topic": {}}, 1)
        node.kill()
        node.launch()
        node.wait_until_ready()
        log = node.log.read_text()
    assert ("handleBrokerUnfenced" in log, "Fencing broker" in log) == (True, False)


def test_a_worker_whose_kafka_call_hangs_ends(cluster, topics):
    script = (
        "import time, wearline.agents.app as app, wearline.bus.stream as bus, wearline.cli.main as cli\n"
        "app.STUCK_SECONDS, bus.Stream.poll = 0.1, lambda *_: time.sleep(600)\n"
        "cli.main()"
    )
    options = "--agents", "preprocess,graph", "--bootstrap", cluster.bootstrap, "--prefix", topics.prefix
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "--model", "demo", *options], capture_output=True, timeout=60
    )
    assert (done.returncode, b"has hung" in done.stderr) == (1, True)


def test_without_transactions_the_harness_fails(tmp_path):
    with brokers(tmp_path, 1) as nodes, pytest.raises(AssertionError, match="rows where"):
        Harness(tmp_path, nodes, "demo", split=False, seed=0, transactions=False).run(["kill", "pause", "kill"])
