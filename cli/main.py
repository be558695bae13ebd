"""Parses the command line and reports mistakes. Commands import what they need only when they run."""

import argparse
import gc
import os
import signal
import sys
from typing import NoReturn

from ..schemas.errors import WearlineError
from . import broker, demo, evaluate, fetch, generate, predict, replay, run, train, watch

COMMANDS = (demo, broker, fetch, generate, train, replay, run, watch, evaluate, predict)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="wearline", description="Remaining-useful-life predictions and fault events, on Kafka.")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        command.set_defaults(run=module.run)
        module.configure(command)
    return top


def main() -> None:
    arguments = parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The arrays are small: more threads only take cores from the broker and from each other.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    tune_interpreter()
    from confluent_kafka import KafkaException

    from .logs import configure_logs

    configure_logs(verbose=arguments.run is run.run)
    try:
        arguments.run(arguments)
    except WearlineError as error:
        _fail(str(error))
    except KafkaException as error:
        _fail(f"Kafka failed ({error.args[0].str()}): check the broker, and this client's access rights")
    except BrokenPipeError:
        os._exit(1)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}; check the path and its permissions" if error.filename else str(error)
        )
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # else Python spends its last second collecting what torch imported


def tune_interpreter() -> None:
    # A batch makes thousands of objects that live for moments, and a full collection walks all that torch imported.
    gc.set_threshold(200_000, 10, 100)
    sys.setswitchinterval(0.0005)  # else the thread that commits waits 5 ms for each of its turns


def _fail(message: str) -> NoReturn:
    sys.exit("wearline: " + " ".join(message.splitlines()))
