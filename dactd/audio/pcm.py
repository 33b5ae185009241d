"""The internal audio format: 16 kHz mono float32, full scale ±1."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]

SAMPLE_RATE = 16000
FRAME_SAMPLES = SAMPLE_RATE // 50  # the segmenter's step, in samples
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
SILENT_DBFS = -100.0


def to_pcm(samples: FloatArray) -> bytes:
    return np.clip(samples * 32768, -32768, 32767).astype("<i2").tobytes()


def from_pcm(pcm: bytes) -> FloatArray:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / np.float32(32768)


def compute_frame_levels(samples: FloatArray) -> FloatArray:
    """The level of each complete frame in dBFS, excluding any DC offset."""
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    levels: FloatArray = 10 * np.log10(frames.var(axis=1) + np.float32(10 ** (SILENT_DBFS / 10)))
    return levels


def find_quietest_sample(samples: FloatArray) -> int:
    """The index of the middle sample of the frame with the lowest level."""
    return int(compute_frame_levels(samples).argmin()) * FRAME_SAMPLES + FRAME_SAMPLES // 2


def trim_digital_silence(samples: FloatArray) -> tuple[int, FloatArray]:
    """The start offset and the trimmed samples. Zeros around a clip can make the recognizer return no words."""
    nonzero_indices = np.flatnonzero(np.abs(samples) > 10 ** (SILENT_DBFS / 20))
    if not len(nonzero_indices):
        return 0, samples
    return int(nonzero_indices[0]), samples[nonzero_indices[0] : nonzero_indices[-1] + 1]
