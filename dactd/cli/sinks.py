"""Standard output for `label`, in the formats that can be written event by event."""

import sys
from collections.abc import Callable

from dactd.cli.output import EventPrinter
from dactd.events import Event
from dactd.formats import csv, jsonl

LINE_FORMATS = (None, "jsonl", "csv")


def write_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def create_line_writer(format_name: str | None, is_text: bool = False) -> Callable[[Event], None]:
    if format_name == "csv":
        fields = csv.TEXT_INPUT_FIELDS if is_text else csv.AUDIO_INPUT_FIELDS
        write_stdout(csv.format_header(fields))
        return lambda event: write_stdout(csv.format_event(event, fields))
    return (lambda event: write_stdout(jsonl.format_event(event))) if format_name else EventPrinter().print_event
