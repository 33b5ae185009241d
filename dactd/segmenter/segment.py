"""Recognized audio, and the operations that divide it into sentences."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dactd.audio.pcm import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE, FloatArray, compute_frame_levels
from dactd.recognizer.base import ENCODER_FRAME_SAMPLES, Hypothesis

MAX_ONSET_SECONDS = 0.4  # earlier sound before the first word is a cough or a door
MAX_RELEASE_SECONDS = 0.3  # the same after the last word
MAX_EARLY_EMISSION_SECONDS = 0.4  # the decoder can emit a token before its sound


def _to_frame(seconds: float) -> int:
    return max(round(seconds / FRAME_SECONDS), 0)


@dataclass(frozen=True)
class RecognizedSegment:
    """Times count from the first sample."""

    hypothesis: Hypothesis
    samples: FloatArray
    offset: float  # of the first sample, in seconds of the stream
    is_voice: NDArray[np.bool_]  # for each VAD frame

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @cached_property
    def levels(self) -> FloatArray:
        return compute_frame_levels(self.samples)

    @cached_property
    def start(self) -> float:
        """The onset of the voice at the first word."""
        word_start = self.hypothesis.words[0].start if self.hypothesis.words else 0
        first_frame = _to_frame(word_start - MAX_ONSET_SECONDS)
        voice_frames = np.flatnonzero(self.is_voice[first_frame : _to_frame(word_start + MAX_EARLY_EMISSION_SECONDS)])
        return float((first_frame + voice_frames[0]) * FRAME_SECONDS) if len(voice_frames) else word_start

    @cached_property
    def end(self) -> float:
        """The offset of the voice at the last word."""
        if not (words := self.hypothesis.words):
            return self.duration
        first_frame = _to_frame(words[-1].start)
        voice_frames = np.flatnonzero(self.is_voice[first_frame : _to_frame(words[-1].end + MAX_RELEASE_SECONDS)])
        end = (first_frame + voice_frames[-1] + 1) * FRAME_SECONDS if len(voice_frames) else words[-1].end
        return max(min(float(end), self.duration), self.start)

    def get_pause_seconds(self, start: float, end: float) -> float:
        """The longest run without voice from `start` to `end`."""
        is_voice = self.is_voice[_to_frame(start) : _to_frame(end)]
        return float(np.diff(np.flatnonzero(np.concatenate([[True], is_voice, [True]]))).max() - 1) * FRAME_SECONDS

    def get_peak_level(self, start: float, end: float) -> float:
        return float(self.levels[min(_to_frame(start), len(self.levels) - 1) : _to_frame(end) + 1].max(initial=-100))

    def find_split_sample(self, word_index: int) -> int:
        """Where the audio of the word at `word_index` begins: at the quietest frame near its first token."""
        previous, word = self.hypothesis.words[word_index - 1 : word_index + 1]
        last_frame = min(_to_frame(word.start), len(self.levels) - 1)
        first_frame = min(_to_frame(max(word.start - 0.2, previous.start + 0.06)), last_frame)
        return (first_frame + int(self.levels[first_frame : last_frame + 1].argmin())) * FRAME_SAMPLES

    def split(self, word_count: int, sample_index: int) -> tuple[RecognizedSegment, RecognizedSegment]:
        """The second part starts at the encoder frame of `sample_index`, so that its hidden states stay aligned."""
        aligned_index = sample_index - sample_index % ENCODER_FRAME_SAMPLES
        first = RecognizedSegment(
            self.hypothesis.slice_words(slice(word_count), 0, sample_index / SAMPLE_RATE),
            self.samples[:sample_index],
            self.offset,
            self.is_voice[: sample_index // FRAME_SAMPLES],
        )
        is_voice = self.is_voice[aligned_index // FRAME_SAMPLES :].copy()
        is_voice[: (sample_index - aligned_index) // FRAME_SAMPLES] = False
        second = RecognizedSegment(
            self.hypothesis.slice_words(slice(word_count, None), aligned_index / SAMPLE_RATE, self.duration),
            self.samples[aligned_index:],
            self.offset + aligned_index / SAMPLE_RATE,
            is_voice,
        )
        return first, second

    def append(self, following: RecognizedSegment) -> RecognizedSegment:
        """Joins a later segment. The audio between the two becomes silence."""
        shift = following.offset - self.offset
        sample_count, states = round(shift * SAMPLE_RATE), self.hypothesis.hidden_states
        if states is not None and following.hypothesis.hidden_states is not None:
            frames = np.arange(round(sample_count / ENCODER_FRAME_SAMPLES)).clip(max=len(states) - 1)
            states = np.concatenate([states[frames], following.hypothesis.hidden_states])
        words = (*self.hypothesis.words, *(word.shift_times(shift) for word in following.hypothesis.words))
        return replace(
            self,
            hypothesis=Hypothesis(words, states),
            samples=np.concatenate([_resize(self.samples, sample_count), following.samples]),
            is_voice=np.concatenate([_resize(self.is_voice, sample_count // FRAME_SAMPLES), following.is_voice]),
        )


def _resize[T: np.generic](array: NDArray[T], length: int) -> NDArray[T]:
    return np.pad(array[:length], (0, max(length - len(array), 0)))


def build_single_segment(hypothesis: Hypothesis, samples: FloatArray, offset: float = 0) -> RecognizedSegment:
    """For audio that the VAD has not seen. Its start and end are those of its words."""
    return RecognizedSegment(hypothesis, samples, offset, np.zeros(len(samples) // FRAME_SAMPLES, np.bool_))
