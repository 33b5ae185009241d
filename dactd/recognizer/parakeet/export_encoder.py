"""Builds the int8 FastConformer encoder from the published weights, without torch.

Inputs: `mel` [time, band]; `overlap_frames`, how many leading frames are only context for the subsampling; and for each
layer the `keys`, `values` and `convolution` inputs of the frames that precede `mel`. Outputs, for each 80 ms frame:
`joint` for the decoder, the hidden `states`, and `new_` + each cache input's name.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from dactd.recognizer.base import ENCODER_FRAME_SECONDS
from dactd.recognizer.parakeet.constants import (
    CONVOLUTION_CONTEXT_FRAMES,
    ENCODER_WIDTH,
    HEAD_COUNT,
    HEAD_WIDTH,
    LAYER_COUNT,
    MAX_PREFIX_FRAMES,
    MAX_SECONDS,
    STATE_LAYERS,
)
from dactd.recognizer.parakeet.log_mel import MEL_BAND_COUNT
from dactd.utils.onnx_graph import CONTRIB_DOMAIN, Array, OnnxGraphBuilder
from dactd.utils.progress import track_progress

type WeightLoader = Callable[[str], Array]

MAX_FRAMES = round(MAX_SECONDS / ENCODER_FRAME_SECONDS) + 1
MAX_RELATIVE_POSITION = MAX_FRAMES + MAX_PREFIX_FRAMES  # from a query back to a key
SUBSAMPLING_CHANNELS = 256


def compute_position_embeddings() -> Array:
    """Sinusoids for each relative position, from MAX_RELATIVE_POSITION down to -MAX_FRAMES."""
    frequencies = 10000.0 ** -(np.arange(0, ENCODER_WIDTH, 2) / ENCODER_WIDTH)
    angles = np.outer(np.arange(MAX_RELATIVE_POSITION, -MAX_FRAMES - 1, -1), frequencies)
    return np.dstack([np.sin(angles), np.cos(angles)]).reshape(-1, ENCODER_WIDTH).astype(np.float32)


class EncoderGraphBuilder:
    def __init__(self, graph: OnnxGraphBuilder, load_weight: WeightLoader) -> None:
        self._graph, self._add_node, self._load_weight = graph, graph.add_node, load_weight
        self._position_embeddings = compute_position_embeddings()
        self._outputs: dict[str, str] = {}

    def build_outputs(self) -> dict[str, str]:
        graph, add_node = self._graph, self._add_node
        x = self._add_subsampling(graph.add_input("mel", ["time", MEL_BAND_COUNT]))
        x = add_node("Slice", x, graph.add_input("overlap_frames", [1], onnx.TensorProto.INT64), [2**31], [1])
        caches = [
            [graph.add_input(f"{part}{index}", [1, HEAD_COUNT, "cached", HEAD_WIDTH]) for part in ("keys", "values")]
            for index in range(LAYER_COUNT)
        ]
        self._add_position_indices(x, caches[0][0])
        hidden_states = []
        for index in track_progress(range(LAYER_COUNT), "Exporting the recognizer"):
            layer = f"encoder.layers.{index}"
            context = graph.add_input(f"convolution{index}", [1, CONVOLUTION_CONTEXT_FRAMES, ENCODER_WIDTH])
            x = add_node("Add", x, self._add_feed_forward(x, layer, 1))
            x = add_node("Add", x, self._add_attention(x, layer, *caches[index]))
            x = add_node("Add", x, self._add_convolution(x, layer, context))
            x = self._add_layer_norm(add_node("Add", x, self._add_feed_forward(x, layer, 2)), f"{layer}.norm_out")
            if index in STATE_LAYERS:
                hidden_states.append(x)
        return self._outputs | {
            "joint": add_node("Squeeze", graph.add_linear(x, *self._load_parameters("encoder_projector")), [0]),
            "states": add_node("Transpose", add_node("Concat", *hidden_states, axis=0), perm=[1, 0, 2]),
        }

    def _load_parameters(self, name: str) -> tuple[Array, Array]:
        return self._load_weight(f"{name}.weight"), self._load_weight(f"{name}.bias")

    def _add_layer_norm(self, x: str, name: str) -> str:
        return self._add_node("LayerNormalization", x, *self._load_parameters(name), epsilon=1e-5)

    def _add_swish(self, x: str) -> str:
        return self._add_node("QuickGelu", x, alpha=1.0, domain=CONTRIB_DOMAIN)

    def _add_subsampling(self, mel: str) -> str:
        add_node = self._add_node

        def convolve(x: str, index: int, **attributes: object) -> str:
            return add_node("Conv", x, *self._load_parameters(f"encoder.subsampling.layers.{index}"), **attributes)

        strided = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
        x = add_node("Relu", convolve(add_node("Unsqueeze", mel, [0, 1]), 0, **strided))
        for index in (2, 5):
            x = add_node("Relu", convolve(convolve(x, index, group=SUBSAMPLING_CHANNELS, **strided), index + 1))
        frames = add_node("Reshape", add_node("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])
        return self._graph.add_linear(frames, *self._load_parameters("encoder.subsampling.linear"))

    def _add_position_indices(self, x: str, cached_keys: str) -> None:
        """All layers share the range of relative positions, and each query-key pair's index into it."""
        add_node = self._add_node
        query_count = add_node("Shape", x, start=1, end=2)
        key_count = add_node("Add", query_count, add_node("Shape", cached_keys, start=2, end=3))
        self._position_range = (
            add_node("Sub", [MAX_RELATIVE_POSITION + 1], key_count),
            add_node("Add", [MAX_RELATIVE_POSITION], query_count),
        )
        query_offsets = add_node("Range", add_node("Sub", add_node("Squeeze", query_count), 1), -1, -1)
        indices = add_node(
            "Add", add_node("Unsqueeze", query_offsets, [1]), add_node("Range", 0, add_node("Squeeze", key_count), 1)
        )
        self._position_indices = add_node(
            "Expand", indices, add_node("Concat", [1, HEAD_COUNT], query_count, key_count, axis=0)
        )

    def _add_feed_forward(self, x: str, layer: str, index: int) -> str:
        name = f"{layer}.feed_forward{index}"
        x = self._add_layer_norm(x, f"{layer}.norm_feed_forward{index}")
        x = self._add_swish(self._graph.add_int8_linear(x, self._load_weight(f"{name}.linear1.weight")))
        return self._graph.add_int8_linear(x, self._load_weight(f"{name}.linear2.weight") / 2)

    def _add_attention(self, x: str, layer: str, cached_keys: str, cached_values: str) -> str:
        add_node = self._add_node

        def load(name: str) -> Array:
            return self._load_weight(f"{layer}.self_attn.{name}")

        scale = np.float32(HEAD_WIDTH**-0.5)
        projection = np.vstack([load("q_proj.weight") * scale, load("k_proj.weight"), load("v_proj.weight")])
        content_bias = np.pad(load("bias_u").ravel() * scale, (0, 2 * ENCODER_WIDTH))
        x = self._graph.add_int8_linear(self._add_layer_norm(x, f"{layer}.norm_self_att"), projection, content_bias)
        heads = add_node("Transpose", add_node("Reshape", x, [1, -1, 3 * HEAD_COUNT, HEAD_WIDTH]), perm=[0, 2, 1, 3])
        queries, keys, values = self._graph.add_multi_output_node("Split", 3, heads, axis=1)
        self._outputs |= {f"new_{cached_keys}": keys, f"new_{cached_values}": values}
        keys, values = add_node("Concat", cached_keys, keys, axis=2), add_node("Concat", cached_values, values, axis=2)

        table = (self._position_embeddings @ load("relative_k_proj.weight").T).reshape(1, -1, HEAD_COUNT, HEAD_WIDTH)
        position_keys = add_node("Slice", table.transpose(0, 2, 1, 3), *self._position_range, [2])
        position_queries = add_node("Add", queries, (load("bias_v") - load("bias_u"))[:, None] * scale)
        position_scores = add_node("FusedMatMul", position_queries, position_keys, transB=1, domain=CONTRIB_DOMAIN)
        content_scores = add_node("FusedMatMul", queries, keys, transB=1, domain=CONTRIB_DOMAIN)
        scores = add_node(
            "Add", content_scores, add_node("GatherElements", position_scores, self._position_indices, axis=3)
        )
        attended = add_node("Transpose", add_node("MatMul", add_node("Softmax", scores), values), perm=[0, 2, 1, 3])
        return self._graph.add_int8_linear(add_node("Reshape", attended, [1, -1, ENCODER_WIDTH]), load("o_proj.weight"))

    def _add_convolution(self, x: str, layer: str, context: str) -> str:
        add_node = self._add_node

        def load(name: str) -> Array:
            return self._load_weight(f"{layer}.conv.{name}")

        x = self._add_layer_norm(x, f"{layer}.norm_conv")
        signal, gate = self._graph.add_multi_output_node(
            "Split", 2, self._graph.add_int8_linear(x, load("pointwise_conv1.weight")[:, :, 0]), axis=2
        )
        gated = self._outputs[f"new_{context}"] = add_node("Mul", signal, add_node("Sigmoid", gate))
        gain = load("norm.weight") / np.sqrt(load("norm.running_var") + np.float32(1e-5))
        kernel = (load("depthwise_conv.weight") * gain[:, None, None])[:, :, None, :]
        bias = load("norm.bias") - gain * load("norm.running_mean")
        # As a 2-D convolution it gets ONNX Runtime's blocked kernel, which also absorbs the two transposes.
        x = add_node(
            "Transpose", add_node("Unsqueeze", add_node("Concat", context, gated, axis=1), [0]), perm=[0, 3, 1, 2]
        )
        x = add_node("Conv", x, kernel, bias, group=ENCODER_WIDTH, pads=[0, 0, 0, CONVOLUTION_CONTEXT_FRAMES])
        x = self._add_swish(add_node("Squeeze", add_node("Transpose", x, perm=[0, 2, 3, 1]), [0]))
        return self._graph.add_int8_linear(x, load("pointwise_conv2.weight")[:, :, 0])


def export_encoder(load_weight: WeightLoader, path: Path) -> None:
    with path.with_suffix(".weights").open("wb") as file:
        graph = OnnxGraphBuilder(file)
        graph.save_model(path, EncoderGraphBuilder(graph, load_weight).build_outputs())
