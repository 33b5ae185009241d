"""Writes JSON Lines: one event per line, in the wire format."""

from pathlib import Path

from dactd.events import encode_event
from dactd.formats.export import Transcript


def format_event(event: dict[str, object]) -> bytes:
    return encode_event(event) + b"\n"


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    return b"".join(map(format_event, transcript.events))
