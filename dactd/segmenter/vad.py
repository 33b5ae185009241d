"""Frame-level voice activity detection: webrtcvad, gated by estimates of the noise and the background."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import webrtcvad

from dactd.audio.pcm import (
    FRAME_SAMPLES,
    FRAME_SECONDS,
    SAMPLE_RATE,
    SILENT_DBFS,
    FloatArray,
    compute_frame_levels,
    to_pcm,
)
from dactd.settings import SegmenterSettings

BAND_EDGES = np.array([100, 500, 1000, 2000, 4000, 7500]) * FRAME_SAMPLES // SAMPLE_RATE  # FFT bins
HANN_WINDOW = np.hanning(FRAME_SAMPLES).astype(np.float32)
HISTORY_FRAMES = 400  # from which the noise floor and the background level are estimated
STATIONARY_FRAMES, STATIONARY_DB = 50, 4.0  # no voice stays this level for so long; a fan that was switched on does
FLOOR_SMOOTHING = 0.7
FLOOR_BIAS = 1.8  # the mean power of stationary noise over its minimum
REVERBERATION_DB = 20.0  # sound this far below the latest loud syllable is its reverberation
PEAK_DECAY_DB = 12.0 * FRAME_SECONDS
BACKGROUND_UPDATE_FRAMES = 10
BACKGROUND_SPREAD_FACTOR, MAX_BACKGROUND_SPREAD_DB = 2.5, 9.0
MIN_FOREGROUND_DB, FOREGROUND_DECAY_DB = 10.0, 1.0 * FRAME_SECONDS
VAD_FLOOR_DBFS, MAX_VAD_GAIN_DB = -55.0, 35.0
CONFIRMING_FRAMES = 2  # one loud frame is a click
DIGITAL_SILENCE_DBFS = SILENT_DBFS + 0.01
INITIAL_SILENCE_FRAMES = 10**6


@dataclass(frozen=True, slots=True)
class VadFrame:
    index: int  # from the start of the stream
    samples: FloatArray
    dbfs: float
    silence_frame_count: int  # frames since the last voice; 0 is voice
    pre_roll: FloatArray | None = None  # on the first frame of a voice, the audio before it

    @property
    def is_digital_silence(self) -> bool:
        return self.dbfs < DIGITAL_SILENCE_DBFS


class NoiseFloorEstimator:
    """The power of stationary noise in each band, by minimum statistics."""

    def __init__(self) -> None:
        self._history = np.full((len(BAND_EDGES) - 1, HISTORY_FRAMES), np.inf)
        self._smoothed = np.zeros(len(BAND_EDGES) - 1)
        self._frame_count = 0

    def update(self, band_powers: FloatArray) -> FloatArray:
        smoothing = min(FLOOR_SMOOTHING, self._frame_count / (self._frame_count + 1))
        self._smoothed = smoothing * self._smoothed + (1 - smoothing) * band_powers
        index = self._frame_count % HISTORY_FRAMES
        self._history[:, index] = self._smoothed
        self._frame_count += 1
        if self._frame_count % STATIONARY_FRAMES == 0:
            latest = self._history[:, index + 1 - STATIONARY_FRAMES : index + 1]
            if np.ptp(10 * np.log10(latest).mean(axis=0)) < STATIONARY_DB:
                self._history = np.maximum(self._history, latest.min(axis=1, keepdims=True))
        floor: FloatArray = self._history.min(axis=1) * FLOOR_BIAS
        return floor


class BackgroundLevelEstimator:
    """The level that a fluctuating background, such as babble or music, seldom exceeds. Its minimum is far lower."""

    def __init__(self) -> None:
        self._levels: deque[float] = deque(maxlen=HISTORY_FRAMES)
        self._frame_count = 0
        self._foreground = self._background = SILENT_DBFS

    def update(self, dbfs: float) -> float:
        self._levels.append(dbfs)
        self._foreground = max(self._foreground - FOREGROUND_DECAY_DB, dbfs)
        self._frame_count += 1
        if self._frame_count % BACKGROUND_UPDATE_FRAMES == 0:
            low, high = np.percentile(self._levels, [10, 30])
            self._background = low + min(BACKGROUND_SPREAD_FACTOR * (high - low), MAX_BACKGROUND_SPREAD_DB)
        # In speech that never pauses, those percentiles are of the speech itself.
        return min(self._background, self._foreground - MIN_FOREGROUND_DB)


class VoiceActivityDetector:
    """One for each stream. Its frames do not depend on how the samples are chunked."""

    def __init__(self, settings: SegmenterSettings, first_frame: int = 0) -> None:
        self._vad = webrtcvad.Vad(settings.vad_mode)
        self._margin = 10 ** (settings.noise_margin_db / 10)
        self._pre_roll: deque[FloatArray] = deque(
            maxlen=round(settings.pre_roll / FRAME_SECONDS) + CONFIRMING_FRAMES - 1
        )
        self._pending = np.zeros(0, np.float32)
        self._floor, self._background = NoiseFloorEstimator(), BackgroundLevelEstimator()
        self._voice_frame_count, self._silence_frame_count = 0, INITIAL_SILENCE_FRAMES
        self._peak = SILENT_DBFS
        self.index = first_frame  # of the next frame

    def push(self, samples: FloatArray) -> list[VadFrame]:
        joined = np.concatenate([self._pending, samples])
        complete, self._pending = np.split(joined, [len(joined) // FRAME_SAMPLES * FRAME_SAMPLES])
        frames = complete.reshape(-1, FRAME_SAMPLES)
        centred = frames - frames.mean(axis=1, keepdims=True)
        power = np.abs(np.fft.rfft(centred * HANN_WINDOW)) ** 2 * (2 / FRAME_SAMPLES / (HANN_WINDOW @ HANN_WINDOW))
        band_powers = np.add.reduceat(power, BAND_EDGES, axis=1)[:, :-1] + 1e-12
        levels = compute_frame_levels(complete).tolist()
        return list(map(self._process_frame, frames, centred, levels, band_powers, strict=True))

    def flush(self) -> list[VadFrame]:
        """Completes the last frame."""
        padding = -len(self._pending) % FRAME_SAMPLES
        return self.push(self._pending[-1:].repeat(padding)) if padding else []

    def skip_samples(self, sample_count: int) -> None:
        """Advances the clock over missing audio. The noise floor stays, and the next voice starts anew."""
        frame_count, remainder = divmod(len(self._pending) + sample_count, FRAME_SAMPLES)
        self.index += frame_count
        self._pending = np.zeros(remainder, np.float32)
        self._pre_roll.clear()
        self._voice_frame_count, self._silence_frame_count = 0, INITIAL_SILENCE_FRAMES

    def _process_frame(
        self, samples: FloatArray, centred: FloatArray, dbfs: float, band_powers: FloatArray
    ) -> VadFrame:
        self._peak = max(self._peak - PEAK_DECAY_DB, dbfs)
        # Digital silence says nothing about the noise, and as pre-roll it would distort the recognizer's features.
        has_signal = dbfs >= DIGITAL_SILENCE_DBFS
        is_voice = has_signal and self._is_voice(centred, dbfs, band_powers)
        self._voice_frame_count = self._voice_frame_count + 1 if is_voice else 0
        pre_roll = None
        if self._voice_frame_count == CONFIRMING_FRAMES:
            pre_roll = np.concatenate(list(self._pre_roll)[-self._silence_frame_count :])
        if self._voice_frame_count >= CONFIRMING_FRAMES:
            self._silence_frame_count = 0
        elif not (is_voice and self._silence_frame_count == 1):  # a dip of one frame must not grow into a pause
            self._silence_frame_count += 1
        if has_signal:
            self._pre_roll.append(samples)
        else:
            self._pre_roll.clear()
        self.index += 1
        return VadFrame(self.index - 1, samples, dbfs, self._silence_frame_count, pre_roll)

    def _is_voice(self, centred: FloatArray, dbfs: float, band_powers: FloatArray) -> bool:
        floor, background = self._floor.update(band_powers), self._background.update(dbfs)
        # webrtcvad misses quiet speech, so quiet input is amplified for it.
        gain_db = min(max(VAD_FLOOR_DBFS - 10 * np.log10(floor.sum()), 0), MAX_VAD_GAIN_DB)
        is_speech = self._vad.is_speech(to_pcm(centred * np.float32(10 ** (gain_db / 20))), SAMPLE_RATE)
        is_foreground = dbfs > max(self._peak - REVERBERATION_DB, background)
        return bool(is_speech and is_foreground and (band_powers > floor * self._margin).any())
