"""F0 and energy contours, as in section III.C of Král, Cerisara and Klečková (2007)."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE, SILENT_DBFS, FloatArray

SEGMENT_COUNT = 20
STEP_SECONDS = 0.01
DECIMATION = 4  # F0 is far below 2 kHz
F0_SAMPLE_RATE = SAMPLE_RATE // DECIMATION
WINDOW_LENGTH = F0_SAMPLE_RATE * 40 // 1000
LAGS = np.arange(F0_SAMPLE_RATE // 500, F0_SAMPLE_RATE // 65)
VOICING_THRESHOLD = 0.55
SPEECH_RANGE_DB = 25
OCTAVE_COST = 0.04  # per octave of lag, because twice the period correlates as well as the period
MAX_JUMP_SEMITONES = 7

HANN_WINDOW = np.hanning(WINDOW_LENGTH).astype(np.float32)
HANN_AUTOCORRELATION = np.correlate(HANN_WINDOW, HANN_WINDOW, "full")[WINDOW_LENGTH - 1 :] / (HANN_WINDOW @ HANN_WINDOW)
LOW_PASS = (np.sinc(np.arange(-16, 17) / 6) * np.hanning(33) / 6).astype(np.float32)


@dataclass(frozen=True)
class ProsodyContours:
    """Contours over the spoken part of a sentence, a value every STEP_SECONDS."""

    f0: FloatArray  # Hz, interpolated over unvoiced frames; zeros if no frame is voiced
    energy: FloatArray  # dBFS
    voiced: np.ndarray
    start: float  # seconds into the buffer
    speaker_f0: float | None = None  # Hz, from the speaker's earlier sentences

    @property
    def median_f0(self) -> float | None:
        return float(np.median(self.f0[self.voiced])) if self.voiced.any() else None

    def compute_paper_features(self) -> FloatArray:
        """The paper's 20 means of F0, then its 20 means of energy."""
        return np.concatenate([compute_segment_means(self.f0), compute_segment_means(self.energy)])


def to_semitones(f0: FloatArray, reference: float) -> FloatArray:
    relative: FloatArray = 12 * np.log2(f0 / np.float32(reference))
    return relative


def compute_segment_means(contour: FloatArray, count: int = SEGMENT_COUNT) -> FloatArray:
    """Means over `count` equal segments; a value that straddles two is divided proportionally."""
    cumulative = np.concatenate([[0], np.cumsum(contour, dtype=np.float64)])
    edge_totals = np.interp(np.linspace(0, len(contour), count + 1), np.arange(len(cumulative)), cumulative)
    return np.asarray(np.diff(edge_totals) * count / len(contour), np.float32)


def _split_frames(samples: FloatArray, length: int, step: int) -> FloatArray:
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, length // 2, "edge"), length)[::step]
    centred: FloatArray = frames - frames.mean(axis=1, keepdims=True)
    return centred


def _estimate_f0(frames: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each frame's F0, and the normalized autocorrelation at its period."""
    spectrum = np.fft.rfft(frames * HANN_WINDOW, 256)
    correlation = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : LAGS[-1] + 2]
    correlation = correlation / (correlation[:, :1] + 1e-20) / HANN_AUTOCORRELATION[: LAGS[-1] + 2]
    left, centre, right = (correlation[:, LAGS + step] for step in (-1, 0, 1))
    # Parabolic interpolation locates each peak between lags.
    shift = (0.5 * (left - right) / np.minimum(left - 2 * centre + right, -1e-9)).clip(-1, 1)
    heights = np.where((centre >= left) & (centre > right), centre - 0.25 * (left - right) * shift, 0).clip(max=1)
    rows, best = np.arange(len(frames)), (heights - OCTAVE_COST * np.log2(LAGS)).argmax(axis=1)
    return (F0_SAMPLE_RATE / (LAGS[best] + shift[rows, best])).astype(np.float32), heights[rows, best]


def measure_prosody(samples: FloatArray) -> ProsodyContours:
    samples = np.pad(samples, (0, max(0, DECIMATION * WINDOW_LENGTH - len(samples))))
    step = round(STEP_SECONDS * SAMPLE_RATE)
    power = np.square(_split_frames(samples, 2 * step, step)).mean(axis=1)
    energy = 10 * np.log10(power + np.float32(10 ** (SILENT_DBFS / 10)))
    decimated = np.convolve(samples, LOW_PASS, "same")[::DECIMATION]
    f0, strength = (
        values[: len(energy)] for values in _estimate_f0(_split_frames(decimated, WINDOW_LENGTH, step // DECIMATION))
    )
    above_threshold = energy > energy.max() - SPEECH_RANGE_DB
    voiced = above_threshold & (strength > VOICING_THRESHOLD)
    if voiced.any():
        neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(f0[voiced], 10, "reflect"), 21)
        voiced[voiced] = np.abs(12 * np.log2(f0[voiced] / np.median(neighbours, axis=1))) < MAX_JUMP_SEMITONES
    steps = np.arange(len(f0))
    interpolated = np.interp(steps, steps[voiced], f0[voiced]) if voiced.any() else np.zeros(len(f0))
    # In noise every frame exceeds the energy threshold, so voiced frames bound the sentence if there are any.
    first, last = np.flatnonzero(voiced if voiced.any() else above_threshold)[[0, -1]]
    speech_span = slice(first, last + 1)
    return ProsodyContours(
        interpolated[speech_span].astype(np.float32),
        energy[speech_span],
        voiced[speech_span],
        float(first * STEP_SECONDS),
    )


class SpeakerF0Tracker:
    """Tracks the median F0 of recent sentences. Values close to the current one are attributed to its speaker."""

    SAME_SPEAKER_SEMITONES = 5
    MAX_GAP_SECONDS = 20  # after a longer one, the speaker may be someone else

    def __init__(self) -> None:
        self._medians: deque[float] = deque(maxlen=12)
        self._last_end = 0.0

    def advance_time(self, start: float, end: float) -> None:
        """`start` and `end` are the current sentence's, in seconds of its recording."""
        if start - self._last_end > self.MAX_GAP_SECONDS:
            self._medians.clear()
        self._last_end = end

    def estimate_speaker_f0(self, prosody: ProsodyContours) -> float | None:
        if (median := prosody.median_f0) is None:
            return None
        history = np.array(self._medians, np.float32)
        same_speaker = history[np.abs(to_semitones(history, median)) < self.SAME_SPEAKER_SEMITONES]
        return float(np.median(same_speaker)) if len(same_speaker) else None

    def add_sentence(self, prosody: ProsodyContours) -> None:
        if (median := prosody.median_f0) is not None:
            self._medians.append(median)
