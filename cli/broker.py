"""Run Apache Kafka on this machine, with no Docker or Java to install."""

import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..schemas.errors import WearlineError
from .options import at_least


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=at_least(0), default=9092, metavar="N", help="on 127.0.0.1 (default: 9092)")
    parser.add_argument("--dir", type=Path, help="keep the topics here (default: they go when the broker stops)")


def run(arguments: Namespace) -> None:
    from ..bus.broker import Broker, temporary_broker

    start = partial(Broker, arguments.dir) if arguments.dir else temporary_broker
    with start(arguments.port, lasting=True) as broker, suppress(KeyboardInterrupt):
        kept = f"Topics are kept in {arguments.dir}." if arguments.dir else "Topics go when it stops; --dir keeps them."
        print(f"Kafka is listening on {broker.bootstrap}. {kept} Ctrl-C stops it.", flush=True)
        assert broker.process
        while broker.process.poll() is None:  # one long wait would miss a signal that another thread took
            time.sleep(0.25)
        raise WearlineError(f"Kafka ended with status {broker.process.returncode}: see {broker.log}")
