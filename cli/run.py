"""Run the agents: readings in; predictions, fault events, Parquet and a dashboard out."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from . import options


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser, required=False)
    options.add_kafka(parser)
    parser.add_argument("--agents", help="some of preprocess,graph,model,sink (default: all; the sink only with --out)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the sink writes predictions/ and events/")
    parser.add_argument(
        "--partitions", type=options.at_least(1), default=4, metavar="N", help="of new topics (default: 4)"
    )
    parser.add_argument(
        "--accept-loss", action="store_true", help="go on although retention has removed unread messages"
    )
    options.add_web(parser)


def run(arguments: Namespace) -> None:
    from ..agents.web import serving
    from ..agents.worker import AGENTS, Options, Worker
    from ..bus.cluster import Cluster
    from ..schemas.topics import Topics

    agents = AGENTS if arguments.out else AGENTS[:3]
    if arguments.agents is not None:
        agents = tuple(name.strip().lower() for name in arguments.agents.split(","))
    settings = Options(agents, arguments.device, arguments.out, arguments.partitions, arguments.accept_loss)
    topics, bundle = Topics(arguments.prefix), options.bundle_from(arguments) if arguments.model else None
    worker = Worker(Cluster.connect(arguments.bootstrap, arguments.kafka_config), topics, bundle, settings)
    with serving(worker, arguments.host, arguments.port), worker, suppress(KeyboardInterrupt):
        worker.wait_until_stopped()
