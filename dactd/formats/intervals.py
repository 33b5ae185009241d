"""Converts act events to intervals that Praat and ELAN accept: non-empty, disjoint, words inside their sentence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dactd.events import DEFAULT_STREAM, Event
from dactd.formats.export import Transcript


class IntervalMs(NamedTuple):
    start: int
    end: int
    label: str


@dataclass(frozen=True)
class AlignedSentence:
    interval: IntervalMs
    words: list[IntervalMs]
    event: Event


def format_tier_name(tier_type: str, stream: str) -> str:
    return tier_type if stream == DEFAULT_STREAM else f"{tier_type}@{stream}"


def _to_milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _align_words(event: Event, sentence: IntervalMs) -> Iterator[IntervalMs]:
    end = sentence.start
    # `max_end` reserves 1 ms for each later word.
    for max_end, word in enumerate(event["words"], sentence.end - len(event["words"]) + 1):
        start = min(max(_to_milliseconds(word["start"]), end), max_end - 1)
        end = min(max(_to_milliseconds(word["end"]), start + 1), max_end)
        yield IntervalMs(start, end, word["word"])


def align_sentences(transcript: Transcript, stream: str) -> Iterator[AlignedSentence]:
    end = 0
    for event in transcript.events:
        if event["stream"] == stream:
            start = max(_to_milliseconds(event["start"]), end)
            end = max(_to_milliseconds(event["end"]), start + max(len(event["words"]), 1))
            interval = IntervalMs(start, end, event["text"])
            yield AlignedSentence(interval, list(_align_words(event, interval)), event)
