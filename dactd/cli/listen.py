"""Print the events of running services.

A terminal shows a level meter and the sentences. A pipe or a file gets JSON lines, which 'dactd replay' can replay.
"""

import argparse
import logging
import select
import sys

from dactd.cli.output import EventPrinter
from dactd.cli.subscribing import add_subscriber_options, get_client_options
from dactd.labels import ACTS
from dactd.subscribers.client import Client
from dactd.subscribers.messages import EventHeader

STDOUT_CHECK_SECONDS = 0.5

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--act",
        action="append",
        default=[],
        metavar="ACT",
        help=f"only acts and partials with this label; may repeat ({', '.join(ACTS)})",
    )
    parser.add_argument("--levels", action="store_true", help="include level events in the JSON lines")
    add_subscriber_options(parser)


def _is_stdout_closed() -> bool:
    """Only a write raises EPIPE, so without this check `dactd listen | head -1` would hang while no events arrive."""
    poller = select.poll()
    poller.register(sys.stdout, 0)  # POLLERR and POLLHUP are reported regardless of the mask
    return bool(poller.poll(0))


def run(args: argparse.Namespace) -> int:
    printer = EventPrinter()
    with Client(levels=args.levels or printer.on_terminal, acts=args.act, **get_client_options(args)) as client:
        try:
            while not _is_stdout_closed():
                message = client.receive(STDOUT_CHECK_SECONDS)
                if isinstance(message, EventHeader):
                    printer.print_event(message.raw)
                elif message is not None:
                    printer.close()
                    log.info("%s", message)
        finally:
            printer.close()
    return 0
