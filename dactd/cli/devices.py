"""List the microphones, with * before the default.

`dactd --input` accepts the full name or description of a sound server's source,
or a unique substring of the name of a raw ALSA device.
"""

import argparse
import logging
from dataclasses import asdict

from dactd.audio.capture.devices import list_devices
from dactd.cli.output import print_record

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def run(args: argparse.Namespace) -> int:
    devices = list_devices()
    for device in devices:
        marker = "*" if device.default else " "
        print_record(asdict(device), f"{marker} {device.name}  ({device.description}, {device.channels} channels)")
    if not devices:
        log.warning("No microphone was found. Connect one, or check that the user is in the group `audio`.")
    return 0
