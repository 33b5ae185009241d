"""Listen to Czech speech, and publish each sentence's dialogue act over ZeroMQ.

examples:
  dactd                                     the default microphone
  dactd --input desk=USB --input door=hw:2  two streams, which share one model
  dactd --input 'a=USB#1' --input 'b=USB#2' two channels of one device
  arecord -f S16_LE -r 16000 -t raw | dactd --input -
"""

import argparse
import contextlib
import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from dactd.audio.capture.devices import DEFAULT_DEVICE
from dactd.cli.options import add_pipeline_options, load_components_from_args, load_settings_from_args
from dactd.cli.publishing import add_publishing_options, create_publisher_from_args
from dactd.cli.queued_printer import QueuedEventPrinter
from dactd.service.control import get_control_path, serve_control_socket
from dactd.service.inputs.microphone import MicrophoneInput
from dactd.service.inputs.spec import STDIN, InputSpec, parse_inputs
from dactd.service.inputs.stdin import read_stdin
from dactd.service.server import Service, ShutdownFlag

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        metavar="[STREAM=]DEVICE",
        help="a microphone from `dactd devices`, with #N for one channel, or - for WAV or raw 16 kHz mono s16le "
        "on stdin; may repeat",
    )
    parser.add_argument("--print", action="store_true", help="print events even when not on a terminal")
    parser.add_argument("--control", type=Path, metavar="PATH", help="the socket for status, mute and unmute")
    add_publishing_options(parser)
    add_pipeline_options(parser)


def _create_input_reader(
    service: Service, device: str, inputs: list[InputSpec], printer: QueuedEventPrinter | None
) -> Callable[[], None]:
    channels = {service.streams[spec.stream]: spec.channel for spec in inputs if spec.device == device}
    if device != STDIN:
        return MicrophoneInput(device, channels).run
    (stream,) = channels

    def wait_for_output() -> None:
        service.wait_for_outbox()
        if printer:
            printer.wait_for_reader()

    def read_until_eof() -> None:
        read_stdin(stream, wait_for_output)
        if len(inputs) > 1:
            stream.set_input_state("no_input", "Standard input has ended; the other streams continue.")

    return read_until_eof


def run(args: argparse.Namespace) -> int:
    inputs, settings, shutdown = (
        parse_inputs(args.input or [DEFAULT_DEVICE]),
        load_settings_from_args(args),
        ShutdownFlag(),
    )
    devices = dict.fromkeys(spec.device for spec in inputs)
    printer = None
    with contextlib.ExitStack() as stack:
        if args.print or sys.stdout.isatty():
            printer = QueuedEventPrinter(with_partials=False, logs_all_losses=True)
            stack.callback(printer.drain_queue, shutdown, is_realtime=list(devices) != [STDIN])
        publisher = stack.enter_context(create_publisher_from_args(args))
        service = Service(publisher, shutdown, printer)
        for spec in inputs:
            service.add_stream(spec.stream, settings)
        readers = [_create_input_reader(service, device, inputs, printer) for device in devices]
        with serve_control_socket(args.control or get_control_path(publisher.endpoint), service.streams):
            log.info("Publishing on %s.", publisher.endpoint)
            service.run(functools.partial(load_components_from_args, settings, args), readers)
    return 1 if printer and printer.has_failed else 0
