"""Where each reference sentence lies in a recorded stream, and an endpointer that decides by that."""

import bisect
import itertools
import math
from dataclasses import dataclass

import numpy as np

from corpus.recipe.data.speech_corpus import find_sentence_starts
from corpus.recipe.data.stream_replay import StreamPlayer
from corpus.recipe.data.stream_synthesis import SyntheticStream
from dactd.audio.pcm import FRAME_SECONDS
from dactd.recognizer.base import Hypothesis
from dactd.segmenter.endpointer import NO_WORDS_TIMEOUT_SECONDS, EndpointPrediction
from dactd.segmenter.segment import RecognizedSegment

MAX_WORD_SHIFT_SECONDS = 0.25  # between two passes
END_TOLERANCE_SECONDS = 0.12


@dataclass(frozen=True)
class ReferenceSentence:
    """Times are seconds of the stream."""

    text: str
    acts: str  # alternatives are joined by a slash; empty if the sentence has no labels
    functions: str
    min_word_start: float  # a word that starts later is in this sentence, or a later one
    last_word_start: float
    end: float


def align_sentences(stream: SyntheticStream, utterances: list[RecognizedSegment]) -> list[ReferenceSentence]:
    """Empty if the recognized words differ too much from the reference."""
    words = tuple(word.shift_times(segment.offset) for segment in utterances for word in segment.hypothesis.words)
    references = [
        (text, acts, functions, clip.end if count == len(clip.texts) else None)
        for clip in stream.clips
        for count, (text, acts, functions) in enumerate(
            itertools.zip_longest(clip.texts, clip.acts, clip.functions, fillvalue=""), 1
        )
    ]
    if (
        not references
        or (starts := find_sentence_starts(tuple(text for text, *_ in references), Hypothesis(words))) is None
    ):
        return []
    sentences = []
    for (*labels, end), (first, last) in zip(references, itertools.pairwise([0, *starts, len(words)]), strict=True):
        start, previous_start = words[first].start, words[first - 1].start
        min_word_start = max((previous_start + start) / 2, start - MAX_WORD_SHIFT_SECONDS) if first else 0
        sentences.append(ReferenceSentence(*labels, min_word_start, words[last - 1].start, end or words[last - 1].end))
    return sentences


def find_sentence_index(sentences: list[ReferenceSentence], segment: RecognizedSegment, word_index: int) -> int:
    word_start = segment.offset + segment.hypothesis.words[word_index].start
    return bisect.bisect(sentences, word_start, key=lambda sentence: sentence.min_word_start) - 1


class OracleEndpointer:
    """Decides by the reference, after random delays like those of a trained model."""

    def __init__(self, player: StreamPlayer, sentences: list[ReferenceSentence]) -> None:
        self._player, self._sentences, self._rng = player, sentences, np.random.default_rng(len(player.frames))
        self.partials: list[RecognizedSegment] = []  # the hypotheses of incomplete sentences

    def is_speech(self, segment: RecognizedSegment) -> bool:
        return True

    def get_pause_seconds(self, segment: RecognizedSegment) -> float:
        """The full length of the pause in which `segment` ends."""
        later_frames = self._player.frames[round((segment.offset + segment.duration) / FRAME_SECONDS) - 1 :]
        counts = itertools.takewhile(bool, (frame.silence_frame_count for frame in later_frames))
        return max(counts, default=0) * FRAME_SECONDS

    def observe_labels(self, segment: RecognizedSegment, is_boundary: np.ndarray, is_complete: bool) -> None:
        if not (is_complete or is_boundary.any()):
            self.partials.append(segment)

    def predict(self, segment: RecognizedSegment) -> EndpointPrediction:
        if not ((words := segment.hypothesis.words) and self._sentences):
            zeros = np.zeros(max(len(words) - 1, 0))
            return EndpointPrediction(zeros, zeros, NO_WORDS_TIMEOUT_SECONDS)
        indices = [find_sentence_index(self._sentences, segment, index) for index in range(len(words))]
        is_boundary, sentence = np.diff(indices) > 0, self._sentences[indices[-1]]
        pause_end = segment.offset + max(segment.duration, segment.end + self.get_pause_seconds(segment))
        has_last_word = segment.offset + words[-1].end > sentence.last_word_start
        is_complete = has_last_word and pause_end > sentence.end - END_TOLERANCE_SECONDS
        self.observe_labels(segment, is_boundary, is_complete)
        right_contexts = np.array([segment.duration - word.start for word in words[1:]])
        thresholds = np.where(right_contexts > self._rng.uniform(0.2, 1.2), 0, 2)
        timeout = self._rng.choice([0.08, 0.08, 0.3, 0.6]) if is_complete else math.inf
        return EndpointPrediction(np.where(is_boundary, 1.0, -1.0), thresholds, timeout)
