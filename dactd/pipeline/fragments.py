"""Replaces the parts of a sentence on both sides of a gap in the audio with rejections."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dactd.events import Rejected, RejectionReason, SpeechBoundary
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.sentence_segmenter import SentenceSegmenter

MIN_PAUSE_SECONDS = 0.08  # a shorter pause may be a consonant inside a word
MAX_REMAINING_PAUSE_SECONDS = 0.4  # a sentence is complete if the segmenter would have ended it this soon
MIN_LEADING_PAUSE_SECONDS = 0.25  # voice that starts sooner after a gap may have started inside it
MAX_INNER_PAUSE_SECONDS = 0.6  # voice that follows a fragment this soon continues its sentence
MAX_WORD_SECONDS = 1.0

type FilteredEvent = RecognizedSegment | Rejected | SpeechBoundary


@dataclass(frozen=True)
class Gap:
    """Missing or muted audio, which may cut a sentence. Its times are seconds of the stream's audio."""

    reason: RejectionReason
    end: float
    dropped_speech_span: tuple[float, float] | None = None  # the start and end of the voice that a full queue dropped

    def merge_gap(self, later: Gap) -> Gap:
        spans = [span for span in (self.dropped_speech_span, later.dropped_speech_span) if span]
        return Gap(self.reason, later.end, (spans[0][0], spans[-1][1]) if spans else None)


def reject_sentence(segment: RecognizedSegment, reason: RejectionReason) -> Rejected:
    return Rejected(reason, round(segment.offset + segment.start, 3), round(segment.offset + segment.end, 3))


class FragmentFilter:
    """One for each stream. All times are seconds of the stream's audio."""

    def __init__(self, segmenter: SentenceSegmenter) -> None:
        self._segmenter = segmenter
        self._reason: RejectionReason = "dropout"
        self._min_start = -math.inf  # of a whole sentence
        self._unreported_start: float | None = None  # of a fragment that has given no sentence or rejection yet

    def is_fragment(self, start: float) -> bool:
        return start < self._min_start

    def _is_cut(self, start: float, fragment_start: float | None) -> bool:
        """A fragment may begin inside a word, and then its first recognized word comes later."""
        return self.is_fragment(start) or (fragment_start is not None and start < fragment_start + MAX_WORD_SECONDS)

    def filter_events(self, events: Iterable[FilteredEvent]) -> Iterator[FilteredEvent]:
        """Rejects what starts too soon after the latest gap, even if no word of it was recognized."""
        for event in events:
            unreported_start, self._unreported_start = self._unreported_start, None
            match event:
                case SpeechBoundary("start", start) if self.is_fragment(start):
                    self._unreported_start = start
                case SpeechBoundary("end", end) if unreported_start is not None:
                    yield Rejected(self._reason, unreported_start, end)
                case RecognizedSegment() if self._is_cut(event.offset + event.start, unreported_start):
                    event = reject_sentence(event, self._reason)
            yield event

    def flush(self, gap: Gap | None) -> list[FilteredEvent]:
        """Ends the speech in progress. Its last sentence is rejected unless it was complete before `gap`."""
        segmenter, span = self._segmenter, self._segmenter.voice_span
        if gap is None:
            return list(self.filter_events(segmenter.flush()))
        min_start = gap.end + MIN_LEADING_PAUSE_SECONDS
        has_paused = segmenter.pause_seconds >= MIN_PAUSE_SECONDS
        is_complete = has_paused and segmenter.would_end_within(MAX_REMAINING_PAUSE_SECONDS)
        events: list[FilteredEvent] = [*segmenter.flush()]
        if span and not is_complete:
            *sentences, speech_end = events
            last = sentences.pop() if sentences else None
            rejected = (
                reject_sentence(last, gap.reason)
                if isinstance(last, RecognizedSegment)
                else Rejected(gap.reason, *span)
            )
            events = [*sentences, rejected, speech_end]
            min_start = max(min_start, span[1] + MAX_INNER_PAUSE_SECONDS)
        events = list(self.filter_events(events))
        if gap.dropped_speech_span:
            events.append(Rejected(gap.reason, *gap.dropped_speech_span))
        self._reason, self._min_start = gap.reason, max(self._min_start, min_start)
        return events

    def reject_after_error(self) -> list[FilteredEvent]:
        """Rejects the speech in progress without recognizing it, and the rest of its sentence when that comes."""
        span, speech_end = self._segmenter.voice_span, self._segmenter.discard_utterance()
        if span is None:
            return []
        self._reason, self._min_start = "error", span[1] + MIN_LEADING_PAUSE_SECONDS
        return list(self.filter_events([Rejected("error", *span), *speech_end]))
