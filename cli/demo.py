"""Stream a generated fleet through Kafka and the agents, and write a report. Needs no download of data."""

import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from . import evaluate, generate, options

_FLEETS = {"demo": ("demo", 120, None), "ncmapss": ("ncmapss", 9, 0.1), "scania": ("scania-generated", 5000, None)}
"""Each one's model, and the size to generate it at."""
_SEED = 1
"""No shipped model was trained on this seed's units."""
_SHOWN = 5
_SERVED_SECONDS = 90


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--fleet", choices=_FLEETS, default="demo", help="default: demo, a fleet of pumps")
    parser.add_argument("--out", type=Path, default=Path("wearline-demo"), metavar="DIR", help="default: wearline-demo")
    parser.add_argument("--serve", action="store_true", help="play the fleet slowly, on a live dashboard, until Ctrl-C")
    options.add_web(parser)
    options.add_kafka(parser, "a broker of its own")


def run(arguments: Namespace) -> None:
    import pandas as pd

    model, units, scale = _FLEETS[arguments.fleet]
    print(f"Streaming a generated {arguments.fleet} fleet through Apache Kafka and the agents...", flush=True)
    with tempfile.TemporaryDirectory(prefix="wearline-fleet-") as folder:
        generate.generate(arguments.fleet, Path(folder), units, _SEED, scale)
        evaluate.configure(parser := ArgumentParser())
        defaults = parser.parse_args([folder, "--model", model, "--out", "."])
        arguments = Namespace(**vars(defaults) | vars(arguments))
        if arguments.serve:
            return _serve(arguments)
        summary = evaluate.evaluate(arguments)
    predictions, events = (pd.read_parquet(arguments.out / name) for name in ("predictions", "events"))
    print("\nrul.predictions, the most urgent units:")
    for _, each in predictions.sort_values("time").groupby("unit").tail(1).nsmallest(_SHOWN, "rul").iterrows():
        life = f"{each.rul:5.1f} {each.rul_unit} left (90%: {each.rul_low:.0f} to {each.rul_high:.0f})"
        print(f"  {each.unit:<9} at {each.time:<6g}{life}  {'+'.join(each.fault)}".rstrip())
    print(f"\nfault.events, the latest of {len(events)}:")
    for _, each in events.sort_values(["time", "unit"]).tail(_SHOWN).iterrows():
        sensors = ", ".join(f"{sensor['name']} {sensor['share']:.0%}" for sensor in each.sensors)
        print(f"  {each.unit:<9} at {each.time:<6g}{each.state:<10}{each.level:<9} {sensors}".rstrip())
    print("", *summary, f"Report: {arguments.out / 'report.html'}", sep="\n")


def _serve(arguments: Namespace) -> None:
    from ..agents.web import serving
    from ..agents.worker import AGENTS, Options, Worker
    from ..evaluation.trial import scratch_topics
    from ..simulators.replay import replay

    bundle = options.bundle_from(arguments)
    dataset = options.dataset_from(arguments, "stream", bundle.profile)
    with scratch_topics(arguments.bootstrap, arguments.kafka_config, arguments.prefix) as (cluster, topics):
        worker = Worker(cluster, topics, bundle, Options(AGENTS[:3]))
        with serving(worker, arguments.host, arguments.port) as url, worker, suppress(KeyboardInterrupt):
            print(f"The dashboard is at {url}. Ctrl-C stops it.", flush=True)
            replay(cluster, topics, dataset, dataset.rows / _SERVED_SECONDS, on_sent=lambda _: worker.check())
            worker.wait_until_stopped()
