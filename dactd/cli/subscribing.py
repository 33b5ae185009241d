"""The options that `listen`, `head` and `vmc` share."""

import argparse
from pathlib import Path
from typing import Any

from dactd.events import DEFAULT_ENDPOINT


def add_subscriber_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("services")
    group.add_argument(
        "--connect",
        action="append",
        metavar="ENDPOINT",
        help=f"a service endpoint; may repeat (default: {DEFAULT_ENDPOINT})",
    )
    group.add_argument("--stream", action="append", default=[], metavar="NAME", help="only this stream; may repeat")
    group.add_argument("--key", type=Path, metavar="FILE", help="your secret key, from 'dactd keys'")
    group.add_argument(
        "--server-key",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the services' public key; or repeat it, in the order of --connect",
    )


def get_client_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `Client` and `AsyncClient`."""
    endpoints = args.connect or [DEFAULT_ENDPOINT]
    return {"endpoints": endpoints, "streams": args.stream, "key": args.key, "server_key": args.server_key}


def add_expressions_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expressions", type=Path, metavar="FILE", help="a TOML file that overrides the shipped expressions"
    )


def parse_port(text: str) -> int:
    if text.isdecimal() and int(text) <= 65535:
        return int(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a port. Use a number up to 65535")
