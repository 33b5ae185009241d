"""The commands that use the control socket: `status`, `mute` and `unmute`."""

import argparse
from pathlib import Path

from dactd.cli.options import parse_non_negative
from dactd.cli.output import print_record
from dactd.errors import UsageError
from dactd.service.control import MAX_MUTE_SECONDS, ControlRequest, find_control_path, get_control_path, send_request


def _add_control_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", metavar="NAME", help="only this stream (default: all)")
    parser.add_argument("--connect", metavar="ENDPOINT", help="the service's endpoint, if several are running")
    parser.add_argument("--control", type=Path, metavar="PATH", help="the socket of a service started with --control")


def _send_command(args: argparse.Namespace, command: str, seconds: float | None = None) -> set[str]:
    """Print the status of the selected streams, and return their states."""
    path = args.control or (get_control_path(args.connect) if args.connect else find_control_path())
    statuses = send_request(path, ControlRequest(command, args.stream, seconds))
    for name, status in statuses.items():
        details = [status["reason"], status["lost_seconds"] and f"{status['lost_seconds']} s lost"]
        print_record({"stream": name, **status}, "  ".join([f"{name}: {status['state']}", *filter(None, details)]))
    return {status["state"] for status in statuses.values()}


class StatusCommand:
    """Print the status of the running service. The exit status is 0 only if every
    stream is listening or muted.
    """

    add_arguments = staticmethod(_add_control_options)

    @staticmethod
    def run(args: argparse.Namespace) -> int:
        return 0 if _send_command(args, "status") <= {"listening", "muted"} else 1


class MuteCommand:
    """Mute the input for a duration, for example while a kiosk plays its own speech.
    Repeat the command to renew the mute.
    """

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--for", dest="seconds", type=parse_non_negative, required=True, metavar="SECONDS", help="the duration"
        )
        _add_control_options(parser)

    @staticmethod
    def run(args: argparse.Namespace) -> int:
        if not 0 < args.seconds <= MAX_MUTE_SECONDS:
            raise UsageError(f"--for is {args.seconds:g}. It must be more than 0 and at most {MAX_MUTE_SECONDS}.")
        _send_command(args, "mute", args.seconds)
        return 0


class UnmuteCommand:
    """End a mute before it expires."""

    add_arguments = staticmethod(_add_control_options)

    @staticmethod
    def run(args: argparse.Namespace) -> int:
        _send_command(args, "unmute")
        return 0
