"""Check each microphone, its level, the models, their speed and the socket, and
print a hint for each failed check. Speak when prompted.
"""

import argparse
from pathlib import Path

from dactd.audio.capture.devices import DEFAULT_DEVICE
from dactd.cli.options import add_pipeline_options, load_components_from_args, load_settings_from_args
from dactd.cli.output import print_record
from dactd.cli.publishing import add_publishing_options, create_publisher_from_args
from dactd.service.diagnostics import run_checks
from dactd.service.inputs.spec import parse_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", action="append", metavar="[STREAM=]DEVICE", help="a microphone to check; may repeat")
    parser.add_argument("--control", type=Path, metavar="PATH", help="the socket of a service started with --control")
    add_publishing_options(parser)
    add_pipeline_options(parser)


def run(args: argparse.Namespace) -> int:
    all_passed = True
    for result in run_checks(
        parse_inputs(args.input or [DEFAULT_DEVICE]),
        lambda: load_components_from_args(load_settings_from_args(args), args),
        args.bind,
        args.control,
        lambda: create_publisher_from_args(args),
    ):
        print_record(
            {"check": result.name, "ok": result.passed, "finding": result.message},
            f"{'ok' if result.passed else 'FAIL':5} {result.name:7} {result.message}",
        )
        all_passed &= result.passed
    return 0 if all_passed else 1
