"""The standard ONNX export of Parakeet's encoder: `torch.onnx.export`, then `quantize_dynamic`."""

import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from corpus.recipe.reference_parakeet import ReferenceParakeet
from dactd.recognizer.parakeet.log_mel import MEL_BAND_COUNT
from dactd.utils.filesystem import Cache, atomic_write


class _Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = ReferenceParakeet(Cache(), torch.float32).model

    def forward(self, mel: torch.Tensor) -> torch.Tensor:
        return self.model.encoder_projector(self.model.encoder(mel).last_hidden_state)


def export_encoder(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as directory, atomic_write(path) as temporary_path:
        fp32_path, example = f"{directory}/encoder.onnx", (torch.zeros(1, 300, MEL_BAND_COUNT),)
        # The default exporter needs onnxscript, which is not a dependency.
        torch.onnx.export(_Encoder(), example, fp32_path, input_names=["mel"], dynamic_axes={"mel": [1]}, dynamo=False)
        quantize_dynamic(fp32_path, temporary_path, op_types_to_quantize=["MatMul"])
