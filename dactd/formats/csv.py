"""Writes CSV for spreadsheets: UTF-8 with a BOM, and escaped against formula injection."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from dactd.events import Event
from dactd.formats.export import Transcript

LABEL_FIELDS = ("act", "function", "confidence", "text", "probabilities")
AUDIO_INPUT_FIELDS = ("file", "stream", "id", "start", "end", *LABEL_FIELDS, "words")
TEXT_INPUT_FIELDS = ("file", "line", "id", *LABEL_FIELDS)
# In the Czech locale, spreadsheets split at semicolons even inside quotes, so a cell can start after one.
FORMULA_START = re.compile(r"(^|;)(?=\s*[=+@-])")


def escape_formula(text: str) -> str:
    return FORMULA_START.sub(r"\1'", text)


def _format_cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False).replace(";", r"\u003b")
    return escape_formula(value) if isinstance(value, str) else value


def format_row(values: Iterable[object], delimiter: str = ",") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerow(map(_format_cell, values))
    return text.getvalue().encode(errors="backslashreplace")


def format_header(fields: Sequence[str], delimiter: str = ",") -> bytes:
    return codecs.BOM_UTF8 + format_row(fields, delimiter)


def format_event(event: Event, fields: Sequence[str] = AUDIO_INPUT_FIELDS) -> bytes:
    return format_row(event[field] for field in fields)


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    return format_header(AUDIO_INPUT_FIELDS) + b"".join(map(format_event, transcript.events))
