"""Audio augmentation: speed perturbation, reverberation, noise, band limiting and filled pauses."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy.signal import fftconvolve, lfilter

from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE, FloatArray, compute_frame_levels
from dactd.features.prosody import measure_prosody

SPEECH_RANGE_DB = 20


def find_speech_frames(audio: FloatArray) -> np.ndarray:
    levels = compute_frame_levels(audio)
    return np.flatnonzero(levels > levels.max() - SPEECH_RANGE_DB)


def compute_speech_rms(audio: FloatArray) -> float:
    return float(np.sqrt(np.mean(10 ** (compute_frame_levels(audio)[find_speech_frames(audio)] / 10))))


def fade_out(audio: FloatArray, end: int, fade_samples: int = 3 * FRAME_SAMPLES) -> FloatArray:
    output = audio[: end + fade_samples].copy()
    output[end:] *= np.linspace(1, 0, fade_samples, dtype=np.float32)[: len(output) - end]
    return output


def trim_reverb(audio: FloatArray) -> FloatArray:
    """Remove the clip's 0.5 s reverberation tail, which would leak the endpoint label."""
    return fade_out(audio, (find_speech_frames(audio)[-1] + 1) * FRAME_SAMPLES)


def pad_silence(audio: FloatArray, leading_seconds: float, trailing_seconds: float) -> FloatArray:
    return np.pad(audio, (int(leading_seconds * SAMPLE_RATE), int(trailing_seconds * SAMPLE_RATE)))


def add_noise(audio: FloatArray, snr_db: float, rng: Generator, lowpass_pole: float = 0.0) -> FloatArray:
    """`lowpass_pole` ranges from 0 (white noise) to nearly 1 (brown noise)."""
    noise = lfilter([1], [1, -lowpass_pole], rng.normal(size=len(audio)))
    return (audio + noise * compute_speech_rms(audio) * 10 ** (-snr_db / 20) / noise.std()).astype(np.float32)


def add_reverb(
    audio: FloatArray, rng: Generator, rt60_seconds: float = 0.6, direct_to_reverberant_db: float = 0.0
) -> FloatArray:

    time = np.arange(int(rt60_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    impulse_response = rng.normal(size=len(time)) * 10 ** (-3 * time / rt60_seconds) * (time > 0.005)
    impulse_response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    return (fftconvolve(audio, impulse_response)[: len(audio)] / np.linalg.norm(impulse_response)).astype(np.float32)


def limit_to_telephone_band(audio: FloatArray) -> FloatArray:
    return soxr.resample(soxr.resample(audio, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)


def perturb_speed(audio: FloatArray, rng: Generator) -> FloatArray:
    """Resample by a random factor, which scales F0, formants and tempo together."""
    return soxr.resample(audio, SAMPLE_RATE * np.exp(rng.uniform(-0.17, 0.17)), SAMPLE_RATE)


def augment_audio(audio: FloatArray, rng: Generator) -> FloatArray:
    """Apply a random subset of the augmentations. Trimming imitates the streaming pipeline's segment edges."""
    if rng.random() < 0.6:
        audio = perturb_speed(audio, rng)
    if rng.random() < 0.6:
        audio = pad_silence(trim_reverb(audio), rng.uniform(0, 0.25), rng.uniform(0, 0.06))
    if rng.random() < 0.2:
        audio = add_reverb(audio, rng, rng.uniform(0.3, 0.8), rng.uniform(-2, 6))
    if rng.random() < 0.7:
        audio = add_noise(audio, rng.uniform(10, 40), rng, rng.choice([0, 0, 0.7, 0.95]))
    return limit_to_telephone_band(audio) if rng.random() < 0.15 else audio


def trim_leading_silence(audio: FloatArray) -> FloatArray:
    return audio[max(find_speech_frames(audio)[0] - 2, 0) * FRAME_SAMPLES :]


def append_filled_pause(audio: FloatArray, rng: Generator) -> FloatArray:
    """Append a synthetic "eee" or "ehm": a pulse train at the speaker's F0 through neutral-vowel formants."""
    f0 = 0.9 * (measure_prosody(audio).median_f0 or 120)
    length = int(rng.uniform(0.25, 0.6) * SAMPLE_RATE)
    cycles = np.cumsum(f0 * np.linspace(1.03, 0.97, length) * (1 + rng.normal(0, 0.02, length))) / SAMPLE_RATE
    nasal = vowel = lfilter([1], [1, -0.96], np.diff(np.floor(cycles), prepend=0) - f0 / SAMPLE_RATE)
    for formant in np.array([500, 1500, 2500]) * rng.uniform(0.9, 1.25):
        vowel = lfilter([1], [1, -2 * 0.975 * np.cos(2 * np.pi * formant / SAMPLE_RATE), 0.975**2], vowel)
    nasal = lfilter([1], [1, -2 * 0.98 * np.cos(2 * np.pi * 250 / SAMPLE_RATE), 0.98**2], nasal)
    nasal_weight = np.linspace(-2, 3, length).clip(0, 1) * rng.integers(2)
    filler = (vowel / vowel.std() * (1 - nasal_weight) + 0.6 * nasal / nasal.std() * nasal_weight) * np.hanning(
        length
    ) ** 0.3
    return np.concatenate(
        [pad_silence(audio, 0, rng.uniform(0.02, 0.14)), 0.6 * compute_speech_rms(audio) * filler], dtype="f"
    )


def apply_gain_control(audio: FloatArray, rng: Generator) -> FloatArray:
    gains = [0.0]
    for level in compute_frame_levels(audio):
        target = min(-20 - level, 20)
        gains.append((gains[-1] + target) / 2 if target < gains[-1] else min(gains[-1] + rng.uniform(0.2, 0.8), target))
    gains_db = np.interp(np.arange(len(audio)), np.arange(len(gains)) * FRAME_SAMPLES, gains)
    return (audio * 10 ** (gains_db / 20)).astype(np.float32)
