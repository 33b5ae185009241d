"""Aligns a speaker's tags with their text, and counts the tags that produce no sentence."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from dactd.dataset.audio_segments import END_TOLERANCE_SECONDS
from dactd.dataset.importer.tag_map import IGNORE, TagMap, normalize_text
from dactd.dataset.importer.tier_selection import SpeakerTiers
from dactd.features.sentence import MAX_UTTERANCE_SECONDS
from dactd.features.typed_text import MAX_LINE_LENGTH, split_words
from dactd.formats.annotation import Annotation
from dactd.labels import FUNCTIONS


@dataclass(frozen=True)
class AnnotatedSentence:
    start: float
    end: float
    act: str
    function: str
    text: str


@dataclass
class ImportStatistics:
    unmapped_tags: Counter[str] = field(default_factory=Counter)  # by tag
    skipped_tags: Counter[str] = field(default_factory=Counter)  # by reason
    incomplete_rows: Counter[str] = field(default_factory=Counter)  # by reason


def _get_midpoint(annotation: Annotation) -> float:
    return (annotation.start + annotation.end) / 2


class _IntervalIndex:
    """Looks up the non-overlapping annotations of one tier by time."""

    def __init__(self, annotations: list[Annotation]) -> None:
        self._annotations = sorted((item for item in annotations if not math.isnan(item.start)), key=_get_midpoint)

    def find_contained(self, outer: Annotation) -> list[Annotation]:
        """Compare midpoints, because manual boundaries on two tiers rarely coincide."""
        first, last = (bisect.bisect_left(self._annotations, time, key=_get_midpoint) for time in outer[:2])
        return self._annotations[first:last]

    def find_enclosing(self, time: float) -> Annotation | None:
        index = bisect.bisect_right(self._annotations, time, key=lambda annotation: annotation.start) - 1
        return self._annotations[index] if index >= 0 and time <= self._annotations[index].end else None


def _resolve_tag_times(
    tags: list[Annotation], texts: _IntervalIndex, statistics: ImportStatistics
) -> Iterator[Annotation]:
    """A point tag inherits the times of the enclosing text."""
    for tag in tags:
        if tag.is_aligned and tag.start < tag.end:
            yield tag
        elif tag.start == tag.end and (text := texts.find_enclosing(tag.start)) and text.is_aligned:
            yield text._replace(label=tag.label)
        else:
            statistics.skipped_tags["not time-aligned"] += 1


def _map_tags(tags: list[Annotation], tag_map: TagMap, statistics: ImportStatistics) -> Iterator[Annotation]:
    """Tags with equal times produce one annotation if they map to the same act."""
    for (start, end), group in itertools.groupby(tags, lambda tag: tag[:2]):
        acts = []
        for tag in group:
            if (act := tag_map.get_act(tag.label)) is None:
                statistics.unmapped_tags[normalize_text(tag.label)] += 1
            elif act != IGNORE:
                acts.append(act)
            statistics.skipped_tags["mapped to ignore"] += act == IGNORE
        if len(set(acts)) > 1:
            statistics.skipped_tags["conflicting acts"] += len(acts)
        elif acts:
            yield Annotation(start, end, acts[0])


def _extract_text(tag: Annotation, texts: _IntervalIndex, tags: _IntervalIndex) -> str:
    """Return "" if a text annotation of `tag` spans several tags, because the split point is unknown."""
    parts = texts.find_contained(tag)
    if not parts and (enclosing := texts.find_enclosing(_get_midpoint(tag))):
        parts = texts.find_contained(enclosing) or [enclosing]  # the words of a subdivision have equal times
    if any(len(tags.find_contained(part)) > 1 for part in parts):
        return ""
    # "|" is a phrase boundary in transcripts, but a sentence separator in a corpus.
    return normalize_text(" ".join(part.label for part in parts).replace("|", " "))


def align_tags(
    speaker: SpeakerTiers, tag_map: TagMap, duration: float | None, statistics: ImportStatistics
) -> Iterator[AnnotatedSentence]:
    """`duration` is that of the recording in seconds, or None if there is no recording."""
    texts, functions = _IntervalIndex(speaker.texts), _IntervalIndex(speaker.functions)
    tags = sorted(_resolve_tag_times(speaker.tags, texts, statistics))
    distinct_tags = _IntervalIndex(list({tag[:2]: tag for tag in tags}.values()))
    for tag in _map_tags(tags, tag_map, statistics):
        text = _extract_text(tag, texts, distinct_tags)
        if tag.end - tag.start > MAX_UTTERANCE_SECONDS or len(text) > MAX_LINE_LENGTH:
            statistics.skipped_tags["too long"] += 1
        elif duration is not None and not (0 <= tag.start < duration and tag.end <= duration + END_TOLERANCE_SECONDS):
            statistics.skipped_tags["outside the recording"] += 1
        elif duration is None and not split_words(text):
            statistics.skipped_tags["no text and no recording"] += 1
        else:
            annotation = functions.find_enclosing(_get_midpoint(tag))
            function = normalize_text(annotation.label).lower() if annotation else ""
            statistics.incomplete_rows["no aligned text"] += bool(speaker.texts and not text)
            statistics.incomplete_rows["unknown function"] += function not in ("", *FUNCTIONS)
            yield AnnotatedSentence(tag.start, tag.end, tag.label, function if function in FUNCTIONS else "", text)
