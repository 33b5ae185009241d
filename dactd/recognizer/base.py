"""The recognizer protocol and its results."""

from dataclasses import dataclass, replace
from typing import Protocol

from dactd.audio.pcm import SAMPLE_RATE, FloatArray

PUNCTUATION_MARKS = (".", "?", "!", ",")
ENCODER_FRAME_SECONDS = 0.08
ENCODER_FRAME_SAMPLES = round(ENCODER_FRAME_SECONDS * SAMPLE_RATE)


@dataclass(frozen=True)
class Word:
    word: str  # without punctuation
    start: float  # seconds from the start of the recognized audio
    end: float
    confidence: float = 1.0
    mark: str = ""  # the punctuation after it
    punctuation_log_probs: tuple[float, ...] | None = None  # of each of PUNCTUATION_MARKS after it

    def shift_times(self, seconds: float) -> Word:
        return replace(self, start=max(self.start + seconds, 0), end=max(self.end + seconds, 0))


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[Word, ...]
    hidden_states: FloatArray | None = None  # of the encoder: [frame, layer, width]

    @property
    def text(self) -> str:
        return " ".join(word.word + word.mark for word in self.words)

    def slice_words(self, word_range: slice, start: float, end: float) -> Hypothesis:
        """Those words and the hidden states from `start` to `end` seconds, with times relative to `start`."""
        words = tuple(word.shift_times(-start) for word in self.words[word_range])
        if self.hidden_states is None:
            return Hypothesis(words)
        first_frame = min(int(start / ENCODER_FRAME_SECONDS + 1e-6), len(self.hidden_states) - 1)
        end_frame = max(first_frame + 1, round(end / ENCODER_FRAME_SECONDS))
        return Hypothesis(words, self.hidden_states[first_frame:end_frame])


class RecognitionStream(Protocol):
    """One utterance, decoded while it grows. One thread uses it at a time."""

    def push(self, samples: FloatArray) -> None: ...

    def decode(self, is_provisional: bool = False) -> Hypothesis:
        """The words that were not discarded. Provisional ones may lack true times, if that is cheaper."""

    def discard(self, word_count: int, sample_count: int) -> None:
        """Drops the start of the latest hypothesis for good. `sample_count` is a multiple of ENCODER_FRAME_SAMPLES."""


class Recognizer(Protocol):
    """Shared by all threads and streams."""

    identity: str  # changes whenever the hidden states would
    version: str  # changes whenever a hypothesis would, even if stored models stay compatible
    has_hidden_states: bool
    is_incremental: bool  # whether the cost of RecognitionStream.decode is independent of the utterance's length

    def transcribe(self, samples: FloatArray) -> Hypothesis: ...

    def open_stream(self) -> RecognitionStream: ...
