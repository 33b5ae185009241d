"""The options that grant access to other local users."""

import argparse

from dactd.transport.access import AccessPolicy


def add_access_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("other local users (by default only the current user receives events)")
    group.add_argument(
        "--allow-user", action="append", default=[], metavar="NAME|UID", help="allow this user; may repeat"
    )
    group.add_argument(
        "--allow-group", action="append", default=[], metavar="NAME|GID", help="allow this group's members; may repeat"
    )


def create_access_policy(args: argparse.Namespace) -> AccessPolicy:
    return AccessPolicy(args.allow_user, args.allow_group)
