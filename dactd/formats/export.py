"""Dispatches a transcript to the writer of a format, which is imported on first use."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from dactd.events import Event

SUFFIXES = {"jsonl": ".jsonl", "csv": ".csv", "textgrid": ".TextGrid", "eaf": ".eaf", "vtt": ".vtt"}
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Transcript:
    audio: Path
    seconds: float
    streams: tuple[str, ...]  # the default stream, or one per channel in channel order
    events: list[Event]  # act events, sorted by start time


def export_transcript(transcript: Transcript, path: Path) -> bytes:
    """Return the file contents for `path`, whose suffix selects the format. Media links are relative to `path`."""
    suffix = path.suffix.lower()
    module = importlib.import_module(f"{__package__}.{'plot' if suffix in IMAGE_SUFFIXES else suffix[1:]}")
    content: bytes = module.render_transcript(transcript, path)
    return content
