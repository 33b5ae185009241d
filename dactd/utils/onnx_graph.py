"""Writes an ONNX graph while its weights stream to a file, so the export needs little memory."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Operand = str | Array | list[int] | int
PAGE_BYTES = 4096
CONTRIB_DOMAIN = "com.microsoft"


def _compute_safe_scales(weight: Array) -> Array:
    """Scales at which no two adjacent weights sum to more than 128, rounding included.

    On x86 without VNNI, the fast kernels add two uint8 × int8 products in 16 bits, and saturate silently. These scales
    cost less than half a bit, where ONNX Runtime's own workarounds cost a whole bit or half the speed.
    """
    pair_sums = np.abs(weight[:, 1:] + weight[:, :-1]).max(axis=1)
    scales: Array = np.maximum(pair_sums, np.abs(weight).max(axis=1)).clip(min=1e-12) / np.float32(127)
    return scales


class OnnxGraphBuilder:
    def __init__(self, weights_file: BinaryIO) -> None:
        self._weights_file = weights_file
        self._names = (f"t{index}" for index in itertools.count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def add_input(self, name: str, shape: list[int | str], element_type: int = onnx.TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_constant(self, array: Array) -> str:
        name = next(self._names)
        if array.nbytes < PAGE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        offset = self._weights_file.seek(-self._weights_file.tell() % PAGE_BYTES, 1)
        self._weights_file.write(array.tobytes())
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        external_data = {"location": Path(self._weights_file.name).name, "offset": offset, "length": array.nbytes}
        for key, value in external_data.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name

    def _resolve_operand(self, value: Operand) -> str:
        """Return a tensor name. An array becomes a constant, and Python integers become an int64 constant."""
        if isinstance(value, str):
            return value
        return self.add_constant(value if isinstance(value, np.ndarray) else np.array(value, np.int64))

    def add_multi_output_node(self, op_type: str, output_count: int, *inputs: Operand, **attributes: Any) -> list[str]:
        outputs = [next(self._names) for _ in range(output_count)]
        self._nodes.append(
            helper.make_node(op_type, [self._resolve_operand(value) for value in inputs], outputs, **attributes)
        )
        return outputs

    def add_node(self, op_type: str, *inputs: Operand, **attributes: Any) -> str:
        return self.add_multi_output_node(op_type, 1, *inputs, **attributes)[0]

    def add_linear(self, x: str, weight: Array, bias: Array) -> str:
        return self.add_node("Add", self.add_node("MatMul", x, weight.T), bias)

    def add_int8_linear(self, x: str, weight: Array, bias: Array | None = None) -> str:
        """`x @ weight.T`, with one scale for each output channel."""
        scales = _compute_safe_scales(weight)
        quantized = np.rint(weight / scales[:, None]).astype(np.int8)
        optional: list[str | Array] = [] if bias is None else ["", bias]
        return self.add_node("DynamicQuantizeMatMul", x, quantized.T, scales, *optional, domain=CONTRIB_DOMAIN)

    def save_model(self, path: Path, outputs: Mapping[str, str]) -> None:
        self._nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
