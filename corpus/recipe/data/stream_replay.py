"""Records the encoder's passes over a stream once, so that any endpointer can then be run on it cheaply.

This is exact because the decoding schedule depends on the VAD alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from corpus.recipe.data.stream_synthesis import SyntheticStream
from dactd.audio.pcm import FRAME_SECONDS, FloatArray
from dactd.recognizer.parakeet.encoder import EncoderOutput, EncoderStream
from dactd.recognizer.parakeet.model import ParakeetRecognitionStream, ParakeetRecognizer
from dactd.segmenter.endpointer import Endpointer, EndpointPrediction
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.sentence_segmenter import SentenceSegmenter
from dactd.segmenter.vad import VoiceActivityDetector
from dactd.settings import SegmenterSettings

type Passes = list[tuple[int, EncoderOutput]]  # each with the index of the VAD frame that it followed


@dataclass(frozen=True)
class RecordedStream:
    stream: SyntheticStream
    passes: Passes = field(default_factory=list)


class _NullEndpointer:
    """Ends no sentence before the utterance ends, so that no pass is skipped."""

    def is_speech(self, segment: RecognizedSegment) -> bool:
        return True

    def predict(self, segment: RecognizedSegment) -> EndpointPrediction:
        zeros = np.zeros(max(len(segment.hypothesis.words) - 1, 0), np.float32)
        return EndpointPrediction(zeros, zeros, math.inf)


class StreamPlayer:
    """Stands in for the recognizer and its encoder stream. It records if `recorded` has no passes yet."""

    is_incremental = True

    def __init__(self, recorded: RecordedStream, recognizer: ParakeetRecognizer, settings: SegmenterSettings) -> None:
        self._recorded, self._recognizer, self._settings = recorded, recognizer, settings
        self._is_recording = not recorded.passes
        self._encoder_stream: EncoderStream | None = None
        self._frame_index = self._replayed_index = -1
        self.frames = VoiceActivityDetector(settings).push(recorded.stream.audio)

    def open_stream(self) -> ParakeetRecognitionStream:
        self._encoder_stream = self._recognizer.encoder.open_stream() if self._is_recording else None
        self._replayed_index = self._frame_index
        return ParakeetRecognitionStream(self, self._recognizer.decoder)

    def push(self, samples: FloatArray) -> None:
        if self._encoder_stream:
            self._encoder_stream.push(samples)

    def encode(self) -> EncoderOutput:
        passes = self._recorded.passes
        if self._encoder_stream:
            output = self._encoder_stream.encode()
            passes.append((self._frame_index, _convert_output(output, np.float16)))
            return output
        # The segmenter skips passes between sentences, and its next pass then covers their frames too.
        outputs = [output for index, output in passes if self._replayed_index < index <= self._frame_index]
        outputs = outputs or [min(passes, key=lambda item: abs(item[0] - self._frame_index))[1]]
        self._replayed_index, merged = self._frame_index, outputs[0]
        for output in outputs[1:]:
            kept = slice(output.first_frame - merged.first_frame)
            joint_input = np.concatenate([merged.joint_input[kept], output.joint_input])
            merged = EncoderOutput(
                merged.first_frame, joint_input, np.concatenate([merged.hidden_states[kept], output.hidden_states])
            )
        return _convert_output(merged, np.float32)

    def run_segmenter(self, endpointer: Endpointer, **settings: float) -> Iterator[tuple[RecognizedSegment, float]]:
        """Each sentence, with the second of the stream at which it was emitted."""
        segmenter = SentenceSegmenter(replace(self._settings, **settings), self, endpointer)
        for frame in [*self.frames, None]:
            self._frame_index = frame.index if frame else self._frame_index
            for event in segmenter.push(frame) if frame else segmenter.flush():
                if isinstance(event, RecognizedSegment):
                    yield event, (self._frame_index + 1) * FRAME_SECONDS
        self._is_recording = False

    def recognize_utterances(self) -> list[RecognizedSegment]:
        return [segment for segment, _ in self.run_segmenter(_NullEndpointer(), max_sentence=math.inf)]


def _convert_output(output: EncoderOutput, dtype: type) -> EncoderOutput:
    return EncoderOutput(output.first_frame, output.joint_input.astype(dtype), output.hidden_states.astype(dtype))
