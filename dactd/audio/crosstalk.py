"""Suppresses crosstalk between channels that each record one speaker.

A frame that is no louder than the expected crosstalk is zeroed, because the recognizer would still transcribe it if it
were only attenuated. Crosstalk gains are estimated from the recording, so the microphones may differ in gain.
Overlapping speech exceeds the expected crosstalk and is kept.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, maximum_filter1d

from dactd.audio.pcm import FRAME_SAMPLES, SILENT_DBFS, FloatArray, compute_frame_levels

PEAK_WINDOW_FRAMES = 7  # comparing peak levels over this window tolerates a delay between the channels
REVERB_FRAMES, REVERB_DECAY_DB_PER_FRAME = 30, 1.5  # crosstalk decays more slowly than its source
SPEECH_LEVEL_RANK = 15  # a channel's speech level is its n-th highest frame level
SPEECH_RANGE_DB = 8.0  # frames this close to the speech level count as speech
MARGIN_DB = 9.0  # direct speech exceeds the expected crosstalk and the noise floor by this much
MIN_SEPARATION_DB = 6.0  # two channels whose level difference varies by less contain the same speaker
MIN_DIRECT_FRAMES, DIRECT_PADDING_FRAMES = 4, 10  # the shortest run of direct speech, and the context kept around it
NOISE_FLOOR_PERCENTILE = 3


def compute_channel_levels(blocks: Iterable[FloatArray]) -> FloatArray:
    levels, pending = [np.zeros(0, np.float32)], np.zeros(0, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block])
        levels.append(compute_frame_levels(pending))
        pending = pending[len(levels[-1]) * FRAME_SAMPLES :]
    return np.concatenate(levels)


def _estimate_crosstalk_db(source: FloatArray, target: FloatArray) -> float:
    """The level of `target` relative to `source` while `source` has speech. The lower quartile excludes overlap."""
    is_speech = source >= np.sort(source)[-SPEECH_LEVEL_RANK:][0] - SPEECH_RANGE_DB
    return float(np.percentile((target - source)[is_speech], 25))


def _add_reverb(peaks: FloatArray) -> FloatArray:
    envelope = peaks.copy()
    for lag in range(1, REVERB_FRAMES):
        envelope[lag:] = np.maximum(envelope[lag:], peaks[:-lag] - lag * REVERB_DECAY_DB_PER_FRAME)
    return envelope


def _compute_gate(levels: FloatArray, thresholds: FloatArray, noise_floor: float) -> FloatArray:
    is_direct = binary_opening(levels > np.maximum(thresholds, noise_floor + MARGIN_DB), np.ones(MIN_DIRECT_FRAMES))
    is_crosstalk = (thresholds > levels) & ~binary_dilation(is_direct, np.ones(2 * DIRECT_PADDING_FRAMES + 1))
    gains: FloatArray = (~is_crosstalk).astype(np.float32)
    return gains


def compute_crosstalk_gains(levels: Sequence[FloatArray]) -> list[FloatArray]:
    """For each channel, a gain of 0 or 1 for each frame. `levels` come from `compute_channel_levels`."""
    has_signal = np.max(levels, axis=0) > SILENT_DBFS + 0.01  # the zeros that pad a gap are not the noise floor
    if not has_signal.any():
        return [np.ones(1, np.float32) for _ in levels]
    peaks = [maximum_filter1d(channel, PEAK_WINDOW_FRAMES) for channel in levels]
    envelopes = list(map(_add_reverb, peaks))
    thresholds = [np.full_like(channel, -np.inf) for channel in levels]  # lower levels are crosstalk
    for first, second in itertools.combinations(range(len(levels)), 2):
        forward_db = _estimate_crosstalk_db(peaks[first], peaks[second])
        backward_db = _estimate_crosstalk_db(peaks[second], peaks[first])
        separation_db = -(forward_db + backward_db)
        paths, margin_db = (
            [(first, second, forward_db), (second, first, backward_db)],
            min(MARGIN_DB, separation_db / 2),
        )
        if separation_db < MIN_SEPARATION_DB:  # a single speaker, who is assigned to the louder channel
            paths, margin_db = [min(paths, key=lambda path: path[2])], MARGIN_DB
        for source, target, crosstalk_db in paths:
            thresholds[target] = np.maximum(thresholds[target], envelopes[source] + crosstalk_db + margin_db)
    noise_floors = [float(np.percentile(channel[has_signal], NOISE_FLOOR_PERCENTILE)) for channel in levels]
    return list(map(_compute_gate, levels, thresholds, noise_floors, strict=True))


def suppress_crosstalk(blocks: Iterable[FloatArray], gains: FloatArray) -> Iterator[FloatArray]:
    offset = 0
    for block in blocks:
        frame_indices = np.arange(offset, offset := offset + len(block)) // FRAME_SAMPLES
        yield block * gains[np.minimum(frame_indices, len(gains) - 1)]
