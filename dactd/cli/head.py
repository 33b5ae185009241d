"""Serve a talking head that follows running services, for a browser on this machine.

Your own web avatar can read the same events, as server-sent events, from /events.
"""

import argparse
import logging

from dactd.avatar.expressions import load_expressions
from dactd.cli.access_options import add_access_options, create_access_policy
from dactd.cli.subscribing import add_expressions_option, add_subscriber_options, get_client_options, parse_port

DEFAULT_PORT = 5580

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=parse_port,
        default=DEFAULT_PORT,
        help="HTTP port; 0 selects a free port (default: %(default)s)",
    )
    parser.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="origin that may read /events, such as http://localhost:8000; repeatable",
    )
    add_expressions_option(parser)
    add_access_options(parser)
    add_subscriber_options(parser)


def run(args: argparse.Namespace) -> int:
    from dactd.avatar.talking_head import serve_talking_head  # --help does not need the web server

    expressions = load_expressions(args.expressions)
    with serve_talking_head(
        port=args.port,
        allowed_origins=args.allow_origin,
        access_policy=create_access_policy(args),
        expressions=expressions,
        **get_client_options(args),
    ) as head:
        log.info("Serving the talking head at %s (Ctrl+C to stop)", head.url)
        head.wait_for_exit()
    return 0
