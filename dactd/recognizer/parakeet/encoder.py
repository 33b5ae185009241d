"""Runs the FastConformer encoder on a whole clip, or on the newest frames of an utterance against a cache."""

import contextlib
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from dactd.audio.pcm import FloatArray
from dactd.recognizer.base import ENCODER_FRAME_SAMPLES
from dactd.recognizer.parakeet.constants import (
    CONVOLUTION_CONTEXT_FRAMES,
    ENCODER_WIDTH,
    HEAD_COUNT,
    HEAD_WIDTH,
    LAYER_COUNT,
)
from dactd.recognizer.parakeet.log_mel import HOP, compute_log_mel
from dactd.utils.onnx import open_session

PEAK_AMPLITUDE = 0.5  # input is scaled to it, since the spectrogram's floor would hide quiet speech
# A frame is encoded again until it has this much right context. With 12 frames the word error rate rises by 2 points.
LOOKAHEAD_FRAMES = 20
LEFT_CONTEXT_FRAMES = 48
NORMALIZATION_FRAMES = 100  # the latest ones give the spectrogram's mean and variance

type LayerCache = dict[str, FloatArray]  # by the graph's input name


def normalize_peak(samples: FloatArray) -> FloatArray:
    centred: FloatArray = samples - samples.mean()
    return centred * np.float32(PEAK_AMPLITUDE / max(float(np.abs(centred).max()), 1e-10))


@dataclass(frozen=True)
class EncoderOutput:
    first_frame: int
    joint_input: FloatArray  # for the decoder: [frame, width]
    hidden_states: FloatArray


class EncoderStream(Protocol):
    def push(self, samples: FloatArray) -> None: ...

    def encode(self) -> EncoderOutput:
        """The frames that the previous output lacked or had among its last LOOKAHEAD_FRAMES."""


class Encoder:
    def __init__(self, model_path: Path, prefix_path: Path | None, thread_count: int) -> None:
        self._session = open_session(model_path, thread_count)
        # Concurrent runs on one thread pool would all finish late.
        self._lock = threading.Lock() if thread_count > 1 else contextlib.nullcontext()
        prefix = np.load(prefix_path) if prefix_path else np.zeros((2, LAYER_COUNT, HEAD_COUNT, 0, HEAD_WIDTH))
        self.prefix_length = prefix.shape[3]
        padding = np.zeros((1, CONVOLUTION_CONTEXT_FRAMES, ENCODER_WIDTH), np.float32)
        self.initial_cache: LayerCache = {}
        for layer, (keys, values) in enumerate(prefix.astype(np.float32).swapaxes(0, 1)[:, :, None]):
            self.initial_cache |= {f"keys{layer}": keys, f"values{layer}": values, f"convolution{layer}": padding}

    def run(
        self, mel: FloatArray, cache: LayerCache, overlap_frames: int = 0
    ) -> tuple[FloatArray, FloatArray, LayerCache]:
        """The joint network's input, the hidden states, and the new frames' cache entries."""
        inputs = {"mel": mel, "overlap_frames": np.array([overlap_frames]), **cache}
        with self._lock:
            joint_input, hidden_states, *entries = self._session.run(
                ["joint", "states", *(f"new_{name}" for name in cache)], inputs
            )
        return joint_input, hidden_states, dict(zip(cache, entries, strict=True))

    def encode(self, samples: FloatArray) -> EncoderOutput:
        return EncoderOutput(0, *self.run(compute_log_mel(normalize_peak(samples)), self.initial_cache)[:2])

    def open_stream(self) -> EncoderStream:
        return CachedEncoderStream(self)


class CachedEncoderStream:
    """Frames with enough right context are settled: later passes read their keys, values and convolution inputs."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._cache = encoder, encoder.initial_cache
        self._blocks: list[FloatArray] = []
        self._first_buffered_frame = self._settled_frame_count = 0

    def push(self, samples: FloatArray) -> None:
        self._blocks.append(samples)

    def encode(self) -> EncoderOutput:
        samples, first_frame = np.concatenate(self._blocks), self._settled_frame_count
        overlap_frames = min(first_frame, 1)  # the left context of the subsampling convolutions
        frame_count = self._first_buffered_frame - (-len(samples) // ENCODER_FRAME_SAMPLES)
        window_start = max(min(frame_count - NORMALIZATION_FRAMES, first_frame - 2), self._first_buffered_frame)
        samples = samples[(window_start - self._first_buffered_frame) * ENCODER_FRAME_SAMPLES :]
        self._blocks, self._first_buffered_frame = [samples], window_start
        first_mel_frame = (first_frame - overlap_frames - window_start) * ENCODER_FRAME_SAMPLES // HOP
        mel = compute_log_mel(normalize_peak(samples))[first_mel_frame:]
        joint_input, hidden_states, entries = self._encoder.run(mel, self._cache, overlap_frames)
        if (settled_count := len(joint_input) - LOOKAHEAD_FRAMES) > 0:
            self._cache = {name: self._extend(name, new[..., :settled_count, :]) for name, new in entries.items()}
            self._settled_frame_count += settled_count
        return EncoderOutput(first_frame, joint_input, hidden_states)

    def _extend(self, name: str, settled: FloatArray) -> FloatArray:
        cached = self._cache[name]
        if name.startswith("convolution"):
            return np.concatenate([cached, settled], axis=-2)[..., -CONVOLUTION_CONTEXT_FRAMES:, :]
        prefix, context = np.split(cached, [self._encoder.prefix_length], axis=-2)
        kept_count = max(LEFT_CONTEXT_FRAMES - settled.shape[-2], 1)
        return np.concatenate([prefix, context[..., -kept_count:, :], settled], axis=-2)
