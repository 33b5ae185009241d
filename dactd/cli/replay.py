"""Stream recordings through the service, publish the events, and print them.

A .jsonl, .ndjson, .json or .log file is an event log from `dactd listen` or
`dactd label`. It plays with its original timing and needs no recognizer.

examples:
  dactd replay talk.wav --speed 0           as fast as possible
  dactd replay session.jsonl --wait-for 1   once a subscriber has joined
"""

import argparse
import contextlib
import functools
import logging
from pathlib import Path

from dactd.cli.options import (
    add_pipeline_options,
    load_components_from_args,
    load_settings_from_args,
    parse_non_negative,
)
from dactd.cli.publishing import add_publishing_options, create_publisher_from_args
from dactd.cli.queued_printer import QueuedEventPrinter
from dactd.errors import UsageError
from dactd.events import DEFAULT_STREAM
from dactd.service.inputs.event_log import is_event_log, play_event_logs
from dactd.service.inputs.file import play_files
from dactd.service.server import Service, ShutdownFlag

log = logging.getLogger(__name__)


def add_speed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speed",
        type=parse_non_negative,
        default=1.0,
        metavar="X",
        help="multiple of real time (default: 1); 0 is as fast as possible",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="recordings, or event logs")
    add_speed_option(parser)
    parser.add_argument("--wait-for", type=int, default=0, metavar="N", help="start once N subscribers have joined")
    add_publishing_options(parser)
    add_pipeline_options(parser)


def run(args: argparse.Namespace) -> int:
    is_log = list(map(is_event_log, args.files))
    if any(is_log) != all(is_log):
        raise UsageError("Recordings and event logs cannot be replayed together. Pass files of only one type.")
    if args.wait_for < 0:
        raise UsageError(f"--wait-for is {args.wait_for}. It must be 0 or more.")
    shutdown, printer = ShutdownFlag(), QueuedEventPrinter(with_partials=args.speed > 0)
    with contextlib.ExitStack() as stack:
        stack.callback(printer.drain_queue, shutdown)
        publisher = stack.enter_context(create_publisher_from_args(args))
        service = Service(publisher, shutdown, printer)

        def wait_for_output() -> None:
            service.wait_for_outbox()
            printer.apply_backpressure(shutdown)

        if any(is_log):
            load_components, play_input = (
                None,
                functools.partial(play_event_logs, service.emit_event, args.files, args.speed, wait_for_output),
            )
        else:
            settings = load_settings_from_args(args)
            load_components = functools.partial(load_components_from_args, settings, args)
            stream = service.add_stream(DEFAULT_STREAM, settings)
            play_input = functools.partial(play_files, stream, args.files, args.speed, wait_for_output)
        if args.wait_for:
            log.info("Waiting for %d subscriber(s) on %s.", args.wait_for, publisher.endpoint)
        all_read = all(service.run(load_components, [play_input], args.wait_for))
    return 0 if all_read and not printer.has_failed else 1
