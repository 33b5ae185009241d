"""The audio of an utterance that has not been published yet."""

import numpy as np

from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE, FloatArray
from dactd.recognizer.base import Hypothesis
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.vad import CONFIRMING_FRAMES, VadFrame

COMFORT_NOISE_DB = -55  # relative to the utterance's loudest frame


class UtteranceBuffer:
    def __init__(self, first_frame: VadFrame) -> None:
        """The buffer holds the pre-roll of `first_frame`, but not yet the frame itself."""
        pre_roll = np.zeros(0, np.float32) if first_frame.pre_roll is None else first_frame.pre_roll
        self.blocks: list[FloatArray] = list(pre_roll.reshape(-1, FRAME_SAMPLES))
        self._is_voice = [False] * len(self.blocks)
        self._first_frame_index = first_frame.index - len(self.blocks)
        self._peak_dbfs = first_frame.dbfs

    def append(self, frame: VadFrame) -> FloatArray:
        """Returns the stored samples. Digital silence becomes faint noise, since it distorts feature normalization."""
        samples, self._peak_dbfs = frame.samples, max(self._peak_dbfs, frame.dbfs)
        if frame.is_digital_silence:
            noise = np.random.default_rng(len(self.blocks)).standard_normal(FRAME_SAMPLES, np.float32)
            samples = samples + noise * np.float32(10 ** ((self._peak_dbfs + COMFORT_NOISE_DB) / 20))
        if frame.pre_roll is not None and self._is_voice:  # the VAD confirms a voice only after its first frames
            self._is_voice[1 - CONFIRMING_FRAMES :] = [True] * (CONFIRMING_FRAMES - 1)
        self.blocks.append(samples)
        self._is_voice.append(not frame.silence_frame_count)
        return samples

    def build_segment(self, hypothesis: Hypothesis) -> RecognizedSegment:
        offset = self._first_frame_index * FRAME_SAMPLES / SAMPLE_RATE
        return RecognizedSegment(hypothesis, np.concatenate(self.blocks), offset, np.array(self._is_voice))

    def discard_before(self, rest: RecognizedSegment) -> int:
        """Drops what precedes `rest`, a later part of a segment of this buffer. Returns the number of samples."""
        frame_count = round(rest.offset * SAMPLE_RATE / FRAME_SAMPLES) - self._first_frame_index
        self._first_frame_index += frame_count
        del self.blocks[:frame_count]
        self._is_voice[: frame_count + len(rest.is_voice)] = rest.is_voice.tolist()
        return frame_count * FRAME_SAMPLES
