"""Play the bundled dialogue through the service, on a private endpoint, to a
subscriber that prints the events. It needs no microphone, and makes no sound.
"""

import argparse
import contextlib
import functools
import logging
import sys
import tempfile
import time
import webbrowser

from dactd.cli.options import add_pipeline_options, load_components_from_args, load_settings_from_args
from dactd.cli.queued_printer import QueuedEventPrinter
from dactd.cli.replay import add_speed_option
from dactd.events import DEFAULT_STREAM
from dactd.service.inputs.file import play_files
from dactd.service.publisher import EventPublisher
from dactd.service.server import Service, ShutdownFlag, run_in_background
from dactd.subscribers.client import Client
from dactd.utils.filesystem import get_asset_path

PAGE_TIMEOUT_SECONDS = 60
LAST_EXPRESSION_SECONDS = 2

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", action="store_true", help="show the talking head in a browser too")
    add_speed_option(parser)
    add_pipeline_options(parser)


def _print_events(endpoint: str, printer: QueuedEventPrinter) -> None:
    with Client(endpoint, levels="level" in printer.subscribed_types) as client:
        while event := client.receive_raw():
            printer.write_event(event)
            if event.get("state") == "stopping":
                return


def run(args: argparse.Namespace) -> int:
    settings, shutdown, printer = load_settings_from_args(args), ShutdownFlag(), QueuedEventPrinter(with_partials=True)
    with contextlib.ExitStack() as stack:
        stack.callback(printer.drain_queue, shutdown)
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="dactd-"))
        publisher = stack.enter_context(EventPublisher(f"ipc://{directory}/events"))
        service, head = Service(publisher, shutdown), None
        stream = service.add_stream(DEFAULT_STREAM, settings)
        if args.head:
            from dactd.avatar.talking_head import serve_talking_head

            head = stack.enter_context(serve_talking_head([publisher.endpoint], port=0))

        def play_demo() -> bool:
            if head:
                log.info("Open %s to see the talking head.", head.url)
                if sys.stdout.isatty():
                    run_in_background(lambda: webbrowser.open(head.url))
                head.wait_for_page(PAGE_TIMEOUT_SECONDS)
            paths = [get_asset_path("demo.flac")]
            is_played = play_files(stream, paths, args.speed, lambda: printer.apply_backpressure(shutdown))
            time.sleep(LAST_EXPRESSION_SECONDS if head else 0)
            return is_played

        subscriber = run_in_background(lambda: _print_events(publisher.endpoint, printer))
        load_components = functools.partial(load_components_from_args, settings, args)
        is_played = all(service.run(load_components, [play_demo], 1 + args.head))
        with contextlib.suppress(TimeoutError):
            subscriber.result(0.2 if shutdown.is_set else 5)
    return 0 if is_played and not printer.has_failed else 1
