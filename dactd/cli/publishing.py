"""The options of the publishing socket."""

import argparse
from pathlib import Path

from dactd.cli.access_options import add_access_options, create_access_policy
from dactd.events import DEFAULT_ENDPOINT
from dactd.service.publisher import EventPublisher, SecuritySettings


def add_publishing_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("publishing")
    group.add_argument(
        "--bind", default=DEFAULT_ENDPOINT, metavar="ENDPOINT", help="the endpoint to publish on (default: %(default)s)"
    )
    group.add_argument("--key", type=Path, metavar="FILE", help="the service's secret key, from `dactd keys`")
    group.add_argument(
        "--allow", type=Path, action="append", default=[], metavar="FILE|DIR", help="clients' public keys; may repeat"
    )
    group.add_argument("--insecure", action="store_true", help="publish over TCP without encryption or authentication")
    add_access_options(parser)


def create_publisher_from_args(args: argparse.Namespace) -> EventPublisher:
    return EventPublisher(args.bind, SecuritySettings(args.key, args.allow, args.insecure, create_access_policy(args)))
