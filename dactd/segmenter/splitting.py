"""Divides a recognized segment at the boundaries that the endpointer predicts."""

from collections.abc import Iterable, Iterator

import numpy as np

from dactd.segmenter.endpointer import Endpointer, EndpointPrediction
from dactd.segmenter.segment import RecognizedSegment
from dactd.settings import SegmenterSettings

MIN_FORCED_RIGHT_CONTEXT_SECONDS = 0.5  # a later word may still be incomplete


def _find_boundary(
    segment: RecognizedSegment, prediction: EndpointPrediction, max_seconds: float, is_final: bool
) -> int | None:
    """The number of words in the first sentence, if another one follows."""
    log_odds = prediction.boundary_log_odds
    offsets = np.array([word.start - segment.start for word in segment.hypothesis.words[1:]])
    is_boundary = (log_odds > (0 if is_final else prediction.boundary_thresholds)) & (offsets <= max_seconds)
    if is_boundary.any():
        return int(is_boundary.argmax()) + 1
    length = segment.end - segment.start
    is_candidate = (offsets > max_seconds / 3) & (
        offsets <= min(max_seconds, length - MIN_FORCED_RIGHT_CONTEXT_SECONDS)
    )
    if length > max_seconds - (0 if is_final else MIN_FORCED_RIGHT_CONTEXT_SECONDS) and len(offsets):
        return int((log_odds + 100 * is_candidate).argmax()) + 1
    return None


def split_sentences(
    segment: RecognizedSegment, endpointer: Endpointer, max_seconds: float, is_final: bool
) -> tuple[list[RecognizedSegment], RecognizedSegment, float]:
    """The sentences that another one follows, the rest, and its endpoint timeout.

    Unless `is_final`, more audio will come, and a doubtful boundary waits for it.
    """
    sentences = []
    while word_count := _find_boundary(segment, prediction := endpointer.predict(segment), max_seconds, is_final):
        sentence, segment = segment.split(word_count, segment.find_split_sample(word_count))
        sentences.append(sentence)
    return sentences, segment, prediction.timeout


def select_speech(segments: list[RecognizedSegment], endpointer: Endpointer) -> list[RecognizedSegment]:
    return [segment for segment in segments if segment.hypothesis.words and endpointer.is_speech(segment)]


def split_windows_into_sentences(
    windows: Iterable[RecognizedSegment], endpointer: Endpointer, settings: SegmenterSettings
) -> Iterator[RecognizedSegment]:
    """The sentences of a recording. A window's last words may continue in the next window."""
    rest: RecognizedSegment | None = None
    for window in (window for window in windows if window.hypothesis.words):
        if rest and window.offset + window.start - rest.offset - rest.end < settings.max_pause:
            window = rest.append(window)
        elif rest:
            yield from select_speech([rest], endpointer)
        sentences, rest, _ = split_sentences(window, endpointer, settings.max_sentence, is_final=True)
        yield from select_speech(sentences, endpointer)
    yield from select_speech([rest] if rest else [], endpointer)
