"""Synthetic non-speech audio: negative examples for the endpointer's speech classifier."""

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, sawtooth, sosfilt

from dactd.audio.pcm import SAMPLE_RATE, FloatArray


def _generate_band_noise(time: np.ndarray, rng: Generator) -> np.ndarray:
    low_frequency = np.exp(rng.uniform(np.log(30), np.log(3000)))
    band = [low_frequency, min(low_frequency * rng.uniform(1.3, 20), 7800)]
    return sosfilt(
        butter(rng.integers(1, 4), band, "bandpass", fs=SAMPLE_RATE, output="sos"), rng.normal(size=len(time))
    )


def _generate_note(time: np.ndarray, rng: Generator) -> np.ndarray:
    frequency = 55 * 2 ** (rng.integers(0, 60) / 12) * (1 + rng.choice([0, 0.01]) * np.sin(2 * np.pi * 5.5 * time))
    phase = 2 * np.pi * np.cumsum(frequency) / SAMPLE_RATE
    ratios = np.arange(1, rng.integers(2, 14)) ** rng.choice([1, 1, 1, 1.37])  # 1.37 gives inharmonic partials
    falloff = rng.uniform(0.5, 2)
    return sum(np.sin(ratio * phase) * rng.uniform(0.3, 1) / ratio**falloff for ratio in ratios)


def _generate_glide(time: np.ndarray, rng: Generator) -> np.ndarray:
    """A frequency-modulated tone, like a siren, a bird or an engine."""
    modulation = np.sin(2 * np.pi * rng.uniform(0.2, 8) * time + rng.uniform(0, 6))
    phase = 2 * np.pi * np.cumsum(np.exp(rng.uniform(4, 8) + rng.uniform(0.05, 0.5) * modulation)) / SAMPLE_RATE
    return sawtooth(phase) if rng.random() < 0.4 else np.sin(phase)


def _generate_transients(time: np.ndarray, rng: Generator) -> np.ndarray:
    """Repeated decaying events, like knocks, keystrokes, steps, beeps or a melody."""
    generate = (_generate_band_noise, _generate_band_noise, _generate_note, _generate_note, _generate_glide)[
        rng.integers(5)
    ]
    decay = np.exp(rng.uniform(0, 3) if generate is _generate_note else rng.uniform(1.5, 5.5))
    samples, start, gap = np.zeros(len(time)), 0, np.exp(rng.uniform(-2.3, 0.5))
    while start < len(time) - 100:
        event_time = time[: min(len(time) - start, int(SAMPLE_RATE * rng.uniform(0.1, 1.5)))]
        for _ in range(rng.choice([1, 1, 3])):
            event = generate(event_time, rng)
            samples[start : start + len(event_time)] += (
                event / event.std() * np.exp(-decay * event_time) * rng.uniform(0.4, 1)
            )
        start += int(SAMPLE_RATE * gap * rng.uniform(0.5, 1.5))
    return samples


def _generate_modulated_noise(time: np.ndarray, rng: Generator) -> np.ndarray:
    """Slow amplitude modulation, like traffic, wind, breathing or a machine."""
    generate = (_generate_band_noise, _generate_band_noise, _generate_note, _generate_glide)[rng.integers(4)]
    return generate(time, rng) * (rng.uniform(1, 2) - np.cos(2 * np.pi * time * rng.uniform(0.5, 3) / time[-1]))


def generate_noise(rng: Generator) -> FloatArray:
    time = np.arange(int(SAMPLE_RATE * np.exp(rng.uniform(-1.3, 1.8)))) / SAMPLE_RATE
    layers = [
        (_generate_transients, _generate_transients, _generate_modulated_noise)[rng.integers(3)](time, rng)
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    return (0.05 * sum(layer / layer.std() for layer in layers)).astype(np.float32)
