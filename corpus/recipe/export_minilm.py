"""Exports the fine-tuned MiniLM to int8 ONNX, with its vocabulary pruned to Czech."""

import json
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from dactd.features.minilm_encoder import NETWORK_FILE, TOKENIZER_FILE
from dactd.labels import ACTS
from dactd.utils.onnx_graph import CONTRIB_DOMAIN, Array, OnnxGraphBuilder

LAYER_COUNT, HEAD_COUNT = 12, 12
MAX_TOKENS = 96  # per sentence; the GRU has no such limit
SPECIAL_TOKEN_COUNT, UNKNOWN_TOKEN_ID = 4, 3


def _build_tokenizer(vocabulary: list[tuple[str, float]]) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram(vocabulary, UNKNOWN_TOKEN_ID))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


class _MiniLMGraphBuilder:
    def __init__(self, graph: OnnxGraphBuilder, weights: Mapping[str, Array]) -> None:
        self.graph, self.add_node, self.weights = graph, graph.add_node, weights

    def get_weight_and_bias(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def add_dense(self, x: str, name: str) -> str:
        return self.graph.add_int8_linear(x, *self.get_weight_and_bias(name))

    def add_residual_norm(self, x: str, residual: str, name: str) -> str:
        parameters = self.get_weight_and_bias(f"{name}.LayerNorm")
        return self.add_node("LayerNormalization", self.add_node("Add", x, residual), *parameters, epsilon=1e-12)

    def add_embeddings(self, kept_token_ids: list[int]) -> str:
        add_node, token_ids = self.add_node, self.graph.add_input("pieces", [1, "length"], onnx.TensorProto.INT64)
        table = self.weights["embeddings.word_embeddings.weight"][kept_token_ids]
        scales = np.abs(table).max(axis=1, keepdims=True) / np.float32(127)
        rows = add_node(
            "Cast", add_node("Gather", np.rint(table / scales).astype(np.int8), token_ids), to=onnx.TensorProto.FLOAT
        )
        position_embeddings = self.weights["embeddings.position_embeddings.weight"][None, :MAX_TOKENS]
        position_embeddings = position_embeddings + self.weights["embeddings.token_type_embeddings.weight"][0]
        positions = add_node("Slice", position_embeddings, [0], add_node("Shape", token_ids, start=1), [1])
        return self.add_residual_norm(
            add_node("Mul", rows, add_node("Gather", scales, token_ids)), positions, "embeddings"
        )

    def add_layer(self, x: str, name: str) -> str:
        parts = [self.get_weight_and_bias(f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        qkv = self.graph.add_int8_linear(x, *map(np.concatenate, zip(*parts, strict=True)))
        attention = self.add_node(
            "MultiHeadAttention",
            *self.graph.add_multi_output_node("Split", 3, qkv, axis=2),
            num_heads=HEAD_COUNT,
            domain=CONTRIB_DOMAIN,
        )
        x = self.add_residual_norm(
            x, self.add_dense(attention, f"{name}.attention.output.dense"), f"{name}.attention.output"
        )
        hidden = self.add_node("Gelu", self.add_dense(x, f"{name}.intermediate.dense"), domain=CONTRIB_DOMAIN)
        return self.add_residual_norm(x, self.add_dense(hidden, f"{name}.output.dense"), f"{name}.output")

    def build_outputs(self, kept_token_ids: list[int]) -> dict[str, str]:
        x = self.add_embeddings(kept_token_ids)
        for index in range(LAYER_COUNT):
            x = self.add_layer(x, f"encoder.layer.{index}")
        sentence_embedding = self.add_node("ReduceMean", x, axes=[0, 1], keepdims=0)
        output_layers = zip(
            *(np.split(array, [len(ACTS)]) for array in self.get_weight_and_bias("classifier")), strict=True
        )
        acts, functions = (
            self.add_node("LogSoftmax", self.graph.add_linear(sentence_embedding, *output_layer))
            for output_layer in output_layers
        )
        return {"acts": acts, "functions": functions}


def export_minilm(weights: Mapping[str, Array], tokenizer: Tokenizer, corpus_token_ids: list[int]) -> dict[str, bytes]:
    """Keeps the tokens that recur in `corpus_token_ids`. The tokenizer splits a pruned token into shorter ones."""
    vocabulary = json.loads(tokenizer.to_str())["model"]["vocab"]
    common = {
        token_id
        for token_id, count in Counter(corpus_token_ids).items()
        if count > 1 or len(vocabulary[token_id][0]) == 1
    }
    kept_token_ids = sorted({*range(SPECIAL_TOKEN_COUNT), *common})
    with tempfile.TemporaryDirectory() as directory:
        with Path(directory, "weights").open("wb") as file:
            graph = OnnxGraphBuilder(file)
            graph.save_model(
                Path(directory, NETWORK_FILE), _MiniLMGraphBuilder(graph, weights).build_outputs(kept_token_ids)
            )
        network = onnx.load(Path(directory, NETWORK_FILE)).SerializeToString()
    return {
        NETWORK_FILE: network,
        TOKENIZER_FILE: _build_tokenizer([tuple(vocabulary[token_id]) for token_id in kept_token_ids])
        .to_str()
        .encode(),
    }
