"""Baseline recognizers: the same Parakeet model in a standard ONNX export, and in transformers.

torch is imported on demand, so that it adds nothing to a baseline service's start time and memory.
"""

from collections.abc import Callable
from pathlib import Path

from dactd.audio.pcm import FloatArray
from dactd.pipeline.components import count_usable_cores
from dactd.recognizer.base import Hypothesis
from dactd.recognizer.parakeet.decoder import GreedyTdtDecoder
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.log_mel import compute_log_mel
from dactd.utils.filesystem import Cache
from dactd.utils.onnx import open_session

WINDOW_SECONDS = 28  # the longest input of a baseline recognizer

type Transcriber = Callable[[FloatArray], str]


def ensure_standard_export(work_directory: Path) -> Path:
    if not (path := work_directory / "standard-encoder.onnx").exists():
        from benchmarks.standard_export import export_encoder

        export_encoder(path)
    return path


class BaselineOnnxRecognizer:
    """It reuses dactd's features and decoder, which favours it."""

    def __init__(self, encoder_path: Path) -> None:
        self._session = open_session(encoder_path, count_usable_cores())
        self._decoder = GreedyTdtDecoder(ensure_exported_model(Cache(), None) / "decoder.onnx")

    def encode(self, mel: FloatArray) -> FloatArray:
        return self._session.run(None, {"mel": mel[None]})[0][0]

    def transcribe(self, samples: FloatArray) -> Hypothesis:
        return Hypothesis(self._decoder.decode(self.encode(compute_log_mel(samples))))


def load_onnx_transcriber(encoder_path: Path) -> Transcriber:
    recognizer = BaselineOnnxRecognizer(encoder_path)
    return lambda samples: recognizer.transcribe(samples).text


def load_transformers_transcriber(dtype_name: str) -> Transcriber:
    import torch

    from corpus.recipe.reference_parakeet import ReferenceParakeet

    return ReferenceParakeet(Cache(), getattr(torch, dtype_name)).transcribe
