"""The format-independent contents of an ELAN or Praat file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Annotation(NamedTuple):
    start: float  # seconds in the recording
    end: float  # equals `start` for a point; both are NaN if the time is unknown
    label: str
    is_aligned: bool = True  # if False, `start` and `end` are only bounds


@dataclass(frozen=True)
class Tier:
    name: str
    annotations: list[Annotation]  # those with equal times are in reading order
    participant: str = ""


@dataclass(frozen=True)
class AnnotationDocument:
    path: Path
    tiers: list[Tier]
    media_paths: tuple[Path, ...] = ()  # candidate paths of the linked recording, by priority
