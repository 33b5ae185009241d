"""Parakeet behind the Recognizer protocol."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE, FloatArray, find_quietest_sample
from dactd.recognizer.base import ENCODER_FRAME_SAMPLES, ENCODER_FRAME_SECONDS, Hypothesis
from dactd.recognizer.parakeet.constants import ENCODER_WIDTH, MAX_SECONDS, STATE_LAYERS
from dactd.recognizer.parakeet.decoder import DecoderStream, GreedyTdtDecoder
from dactd.recognizer.parakeet.download import EXPORT_DIRECTORY_NAME, REVISION
from dactd.recognizer.parakeet.encoder import LOOKAHEAD_FRAMES, Encoder, EncoderStream
from dactd.utils.filesystem import compute_checksum

MIN_SAMPLE_COUNT = SAMPLE_RATE // 20  # shorter audio holds no word


class ParakeetRecognizer:
    has_hidden_states = is_incremental = True

    def __init__(
        self, model_directory: Path, prefix_path: Path | None, thread_count: int, hotwords: Iterable[str] = ()
    ) -> None:
        # Stored models name this string.
        self.identity = f"parakeet-{REVISION[:8]}+anchor-{compute_checksum(prefix_path)[:8] if prefix_path else 'none'}"
        self.version = f"{self.identity} {EXPORT_DIRECTORY_NAME}"
        self.encoder = Encoder(model_directory / "encoder.onnx", prefix_path, thread_count)
        self.decoder = GreedyTdtDecoder(model_directory / "decoder.onnx", hotwords)

    def open_stream(self) -> ParakeetRecognitionStream:
        return ParakeetRecognitionStream(self.encoder.open_stream(), self.decoder)

    def transcribe(self, samples: FloatArray) -> Hypothesis:
        if len(samples) > MAX_SECONDS * SAMPLE_RATE:
            return self._transcribe_halves(samples)
        if len(samples) < MIN_SAMPLE_COUNT or not np.ptp(samples):
            return Hypothesis(())
        output = self.encoder.encode(samples)
        return Hypothesis(self.decoder.decode(output.joint_input), output.hidden_states)

    def _transcribe_halves(self, samples: FloatArray) -> Hypothesis:
        third = len(samples) // 3
        split_index = third + find_quietest_sample(samples[third : 2 * third])
        split_index -= split_index % ENCODER_FRAME_SAMPLES
        first, second = map(self.transcribe, np.split(samples, [split_index]))
        words = (*first.words, *(word.shift_times(split_index / SAMPLE_RATE) for word in second.words))
        hidden_states = [half.hidden_states for half in (first, second) if half.hidden_states is not None]
        return Hypothesis(words, np.concatenate(hidden_states) if hidden_states else None)


class ParakeetRecognitionStream:
    def __init__(self, encoder_stream: EncoderStream, decoder: GreedyTdtDecoder) -> None:
        self._encoder_stream, self._decoder_stream = encoder_stream, DecoderStream(decoder)
        self._first_frame = 0  # that was not discarded
        self._hidden_states = np.zeros((0, len(STATE_LAYERS), ENCODER_WIDTH), np.float32)

    def push(self, samples: FloatArray) -> None:
        self._encoder_stream.push(samples)

    def decode(self, is_provisional: bool = False) -> Hypothesis:
        output = self._encoder_stream.encode()
        offset = output.first_frame - self._first_frame
        self._hidden_states = np.concatenate(
            [self._hidden_states[: max(offset, 0)], output.hidden_states[max(-offset, 0) :]]
        )
        words = self._decoder_stream.decode(output.joint_input, output.first_frame, LOOKAHEAD_FRAMES)
        shift = -self._first_frame * ENCODER_FRAME_SECONDS
        return Hypothesis(tuple(word.shift_times(shift) for word in words), self._hidden_states)

    def discard(self, word_count: int, sample_count: int) -> None:
        frame_count = sample_count // ENCODER_FRAME_SAMPLES
        self._decoder_stream.discard_words(word_count)
        self._first_frame += frame_count
        self._hidden_states = self._hidden_states[frame_count:]
