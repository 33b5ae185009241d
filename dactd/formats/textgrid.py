"""Reads and writes Praat's TextGrid.

praatio only writes, because its reader drops the sign of a time, rejects exponents and accepts truncated files.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from dactd.errors import DactdError
from dactd.formats.annotation import Annotation, AnnotationDocument, Tier
from dactd.formats.export import Transcript
from dactd.formats.intervals import IntervalMs, align_sentences, format_tier_name

# The long and short text formats contain the same strings and numbers; everything else is a comment.
TOKEN_PATTERN = re.compile(r'"((?:[^"]++|"")*+)"|(?<![^\s=])([-+]?\.?[0-9]\S*)|!.*')
TIMES_PER_ENTRY = {"IntervalTier": 2, "TextTier": 1}
MIN_DURATION_SECONDS = 0.001  # Praat rejects a TextGrid of zero duration


def _read_tokens(path: Path) -> Iterator[str]:
    data = path.read_bytes()
    # Praat saves non-ASCII text as UTF-16 by default.
    text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE) else "utf-8")
    return (match[match.lastindex].replace('""', '"') for match in TOKEN_PATTERN.finditer(text) if match.lastindex)


def _parse_annotation(tokens: Iterator[str], time_count: int) -> Annotation:
    times = [float(next(tokens)) for _ in range(time_count)]
    return Annotation(times[0], times[-1], next(tokens).strip())


def _parse_tier(tokens: Iterator[str]) -> Tier:
    tier_class, name, _start, _end, entry_count = [next(tokens) for _ in range(5)]
    annotations = [_parse_annotation(tokens, TIMES_PER_ENTRY[tier_class]) for _ in range(int(entry_count))]
    return Tier(name, [annotation for annotation in annotations if annotation.label])


def read_textgrid(path: Path) -> AnnotationDocument:
    hint = "Open it in Praat and save it as a text file."
    try:
        tokens = _read_tokens(path)
        _file_type, _object_class, _start, _end, tier_count = [next(tokens) for _ in range(5)]
        tiers = [_parse_tier(tokens) for _ in range(int(tier_count))]
        if next(tokens, None) is not None:
            raise ValueError("Data follows the last declared tier.")
    except UnicodeError as error:
        raise DactdError(f"{path} is not UTF-8 or UTF-16 text. {hint}") from error
    except (StopIteration, KeyError, ValueError) as error:
        raise DactdError(f"{path} is truncated or is not a valid TextGrid. {hint}") from error
    return AnnotationDocument(path, tiers)


def _build_tiers(transcript: Transcript) -> dict[str, list[IntervalMs]]:
    tiers = {}
    for stream in transcript.streams:
        sentences = list(align_sentences(transcript, stream))
        tiers[format_tier_name("sentence", stream)] = [sentence.interval for sentence in sentences]
        for field in ("act", "function"):
            intervals = [sentence.interval._replace(label=sentence.event[field]) for sentence in sentences]
            tiers[format_tier_name(field, stream)] = intervals
        tiers[format_tier_name("word", stream)] = [word for sentence in sentences for word in sentence.words]
    return tiers


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    from praatio.utilities.textgrid_io import getTextgridAsStr  # slow to import, and not needed for reading

    tiers = _build_tiers(transcript)
    end_times = (intervals[-1].end / 1000 for intervals in tiers.values() if intervals)
    bounds = {"xmin": 0, "xmax": max(transcript.seconds, MIN_DURATION_SECONDS, *end_times)}
    entries = {name: [(start / 1000, end / 1000, label) for start, end, label in tier] for name, tier in tiers.items()}
    grid = bounds | {
        "tiers": [bounds | {"class": "IntervalTier", "name": name, "entries": entries[name]} for name in tiers]
    }
    text: str = getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True)
    return text.encode()
