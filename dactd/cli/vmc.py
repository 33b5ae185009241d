"""Drive a VRM avatar's face over the VMC protocol. Only expressions are sent, never transcripts."""

import argparse
import logging

from dactd.avatar.expression_mapper import ExpressionMapper
from dactd.avatar.expressions import load_expressions
from dactd.avatar.vmc import DEFAULT_HOST, DEFAULT_PORT, VmcSender, drive_avatar
from dactd.cli.subscribing import add_expressions_option, add_subscriber_options, get_client_options, parse_port
from dactd.errors import UsageError
from dactd.subscribers.client import Client

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=DEFAULT_HOST, help="host of the VMC receiver (default: %(default)s)")
    parser.add_argument(
        "--port",
        type=parse_port,
        default=DEFAULT_PORT,
        help="UDP port of the VMC receiver: usually %(default)s for a renderer (the default), and 39540 for a tracker",
    )
    parser.add_argument("--vrm1", action="store_true", help="send VRM 1.0 expression names instead of VRM 0 names")
    parser.add_argument("--move-head", action="store_true", help="also nod, shake and tilt the head bone")
    add_expressions_option(parser)
    add_subscriber_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.port:
        raise UsageError(f"--port 0 is not a valid destination. Give the VMC receiver's port, such as {DEFAULT_PORT}.")
    expressions = load_expressions(args.expressions)
    shapes = expressions.vrm1 if args.vrm1 else expressions.vrm0
    neck_metres = expressions.motion.neck_metres if args.move_head else None
    with (
        Client(levels=True, **get_client_options(args)) as client,
        VmcSender(args.host, args.port, shapes, neck_metres) as sender,
    ):
        log.info("Sending VMC to %s, port %d (Ctrl+C to stop)", args.host, args.port)
        drive_avatar(client, ExpressionMapper(expressions), sender)
