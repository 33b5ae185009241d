"""The log-mel spectrogram that Parakeet was trained on."""

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE, FloatArray

MEL_BAND_COUNT, HOP, WINDOW, FFT = 128, 160, 400, 512
PREEMPHASIS = 0.97


def _build_slaney_filters() -> FloatArray:
    """Triangles of equal area, evenly spaced below 1 kHz and logarithmically above."""
    octave_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / octave_step, MEL_BAND_COUNT + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * octave_step))
    bins = np.fft.rfftfreq(FFT, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(bins, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(MEL_BAND_COUNT)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


FILTERS = _build_slaney_filters()
HANN_WINDOW = np.pad(np.hanning(WINDOW), (FFT - WINDOW) // 2).astype(np.float32)


def compute_log_mel(samples: FloatArray) -> FloatArray:
    """[time, band], with each band normalized over the clip. It needs two hops of audio or more."""
    emphasized = np.diff(samples, prepend=samples[:1]) + (1 - PREEMPHASIS) * np.append(samples[:1], samples[:-1])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(emphasized, FFT // 2), FFT)
    spectrum = np.fft.rfft(windows[::HOP][: len(samples) // HOP] * HANN_WINDOW)
    mel = np.log((spectrum.real**2 + spectrum.imag**2) @ FILTERS + 2**-24)
    normalized: FloatArray = ((mel - mel.mean(axis=0)) / (mel.std(axis=0, ddof=1) + 1e-5)).astype(np.float32)
    return normalized
