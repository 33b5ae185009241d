"""Resamples and downmixes audio to 16 kHz mono, block by block."""

from collections.abc import Iterator

import numpy as np
import soxr

from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE, FloatArray
from dactd.errors import DactdError

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4000, 384_000
MAX_AMPLITUDE = 65536.0  # some programs store floats on the scale of 16-bit integers
GAIN_DECAY, POLARITY_DECAY = 0.99, 0.85  # per frame: time constants of 2 s and 0.12 s
MIN_SIMILARITY = 0.5  # channels in opposite phase that are this similar lose half of their power in a sum
MIN_POWER = 1e-12
CROSSFADE = np.linspace(1, 0, SAMPLE_RATE // 500, endpoint=False)  # 2 ms, so that a change of weights does not click


class Downmixer:
    """Sums all channels at one gain, so that no speaker is attenuated relative to another.

    A channel that would cancel a louder one is inverted. The gain keeps the loudest channel's signal at its level,
    whether it is in one channel or in all.
    """

    def __init__(self, channel_count: int) -> None:
        self._gain_covariance = np.zeros((channel_count, channel_count))
        self._polarity_covariance = np.zeros((channel_count, channel_count))
        self._polarities = np.ones(channel_count)
        self._weights = self._polarities / channel_count

    def mix_frame(self, frame: FloatArray) -> FloatArray:
        centred = frame - frame.mean(axis=0)
        covariance = centred.T @ centred
        self._gain_covariance = GAIN_DECAY * self._gain_covariance + covariance
        self._polarity_covariance = POLARITY_DECAY * self._polarity_covariance + covariance
        self._update_polarities()
        previous_weights = self._weights
        loudest = self._gain_covariance.diagonal().argmax()
        if (power := self._gain_covariance[loudest, loudest]) > MIN_POWER:
            copy_count = abs(self._gain_covariance[loudest] @ self._polarities) / power
            self._weights = self._polarities / max(copy_count, 1)
        mixed = frame @ self._weights
        mixed[: len(CROSSFADE)] += CROSSFADE[: len(frame)] * (
            frame[: len(CROSSFADE)] @ (previous_weights - self._weights)
        )
        return np.asarray(mixed, np.float32)

    def _update_polarities(self) -> None:
        """Align each channel with the most similar louder channel, if their similarity exceeds MIN_SIMILARITY."""
        powers = self._polarity_covariance.diagonal()
        similarities = 2 * self._polarity_covariance / (powers[:, None] + powers + MIN_POWER)
        power_order = np.argsort(-powers, stable=True)
        for rank, channel in enumerate(power_order[1:], 1):
            reference = power_order[np.abs(similarities[channel, power_order[:rank]]).argmax()]
            if abs(similarity := similarities[channel, reference]) > MIN_SIMILARITY:
                self._polarities[channel] = self._polarities[reference] * np.sign(similarity)


class AudioConverter:
    """`channel` is 1-based and selects a single channel. None downmixes all channels."""

    def __init__(self, rate: int, channel_count: int, channel: int | None = None) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise DactdError(f"The sample rate is {rate} Hz. Resample to between {MIN_RATE} and {MAX_RATE} Hz.")
        if not 1 <= channel_count <= MAX_CHANNELS:
            raise DactdError(f"The audio has {channel_count} channels. Use 1 to {MAX_CHANNELS} channels.")
        if channel is not None and not 1 <= channel <= channel_count:
            raise DactdError(f"The audio has no channel {channel}. Select a channel from 1 to {channel_count}.")
        self._channel_slice = slice(None) if channel is None else slice(channel - 1, channel)
        selected_count = channel_count if channel is None else 1
        self._resampler = soxr.ResampleStream(rate, SAMPLE_RATE, selected_count) if rate != SAMPLE_RATE else None
        self._downmixer = Downmixer(selected_count) if selected_count > 1 else None
        self._pending = np.zeros((0, selected_count), np.float32)
        self._channel_count = channel_count

    def convert_block(self, block: FloatArray, last: bool = False) -> FloatArray:
        """`block` has the shape [sample, channel]."""
        block = np.nan_to_num(block[:, self._channel_slice], posinf=0, neginf=0).clip(-MAX_AMPLITUDE, MAX_AMPLITUDE)
        if self._resampler:
            block = self._resampler.resample_chunk(np.ascontiguousarray(block), last)
        if not self._downmixer:
            return block[:, 0]
        block = np.concatenate([self._pending, block])
        ready_count = len(block) if last else len(block) // FRAME_SAMPLES * FRAME_SAMPLES
        self._pending = block[ready_count:]
        mixed = [
            self._downmixer.mix_frame(block[start : start + FRAME_SAMPLES])
            for start in range(0, ready_count, FRAME_SAMPLES)
        ]
        return np.concatenate(mixed) if mixed else np.zeros(0, np.float32)

    def flush(self) -> FloatArray:
        return self.convert_block(np.zeros((0, self._channel_count), np.float32), last=True)


def convert_array(array: np.ndarray, rate: int) -> Iterator[FloatArray]:
    """Convert `array` in blocks of one second. Integers are scaled to the full range of their type."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise DactdError(
            f"An array of type {array.dtype} and shape {array.shape} is not audio. "
            "Pass a numeric array of shape [sample] or [sample, channel]."
        )
    array = array if array.ndim == 2 else array[:, None]
    try:
        converter = AudioConverter(rate, array.shape[1])
    except DactdError as error:
        raise DactdError(f"Cannot use the array of shape {array.shape}: {error}") from error
    scale = 1.0 if array.dtype.kind == "f" else 2.0 ** (8 * array.itemsize - 1)
    for start in range(0, len(array), rate):
        yield converter.convert_block(
            (array[start : start + rate] / scale - (array.dtype.kind == "u")).astype(np.float32)
        )
    yield converter.flush()
