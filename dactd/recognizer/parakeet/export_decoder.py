"""Builds one step of the int8 decoder, restricted to the tokens that Czech text uses.

Inputs: the last token (`piece`), the LSTM state (`memory`), and a window of the encoder's `joint` frames. Outputs: the
next state, and for each frame the log-probabilities of the tokens (Czech ones, blank, signs, letters of names) and the
logits of the durations.
"""

import json
import re
from pathlib import Path

import numpy as np
import onnx

from dactd.recognizer.parakeet.constants import DECODER_WIDTH, DURATION_COUNT
from dactd.recognizer.parakeet.export_encoder import WeightLoader
from dactd.utils.onnx_graph import OnnxGraphBuilder

BLANK_ID = 8192
CZECH_TOKEN = re.compile(r"▁?[a-záčďéěíňóřšťúůýž]*|[0-9.,?!\-]", re.IGNORECASE)
SIGN_TOKEN = re.compile(r"[%:/$€£']|,-|▁-|▁[À-ÖØ-ÞĆĐĽŁŐŚŻ]")
# Other Latin letters. The decoder admits them only inside a capitalized word, or it would drift into other languages.
NAME_TOKEN = re.compile(r"[a-zß-öø-ž]+")


def select_tokens(tokenizer_path: Path, pattern: re.Pattern[str]) -> dict[str, int]:
    vocabulary: dict[str, int] = json.loads(tokenizer_path.read_bytes())["model"]["vocab"]
    return {token: token_id for token, token_id in vocabulary.items() if pattern.fullmatch(token)}


def select_czech_tokens(tokenizer_path: Path) -> dict[str, int]:
    return select_tokens(tokenizer_path, CZECH_TOKEN)


def _add_lstm(graph: OnnxGraphBuilder, load_weight: WeightLoader, x: str) -> tuple[str, str]:
    """The output and the next state."""
    add_node, next_state = graph.add_node, []
    state = graph.add_multi_output_node("Split", 4, graph.add_input("memory", [4, DECODER_WIDTH]), axis=0)
    for layer, (hidden, cell) in enumerate([state[:2], state[2:]]):
        projections = (
            graph.add_int8_linear(
                source, *(load_weight(f"decoder.lstm.{name}_{path}_l{layer}") for name in ("weight", "bias"))
            )
            for source, path in ((x, "ih"), (hidden, "hh"))
        )
        input_gate, forget_gate, candidate, output_gate = graph.add_multi_output_node(
            "Split", 4, add_node("Add", *projections), axis=1
        )
        update = add_node("Mul", add_node("Sigmoid", input_gate), add_node("Tanh", candidate))
        cell = add_node("Add", add_node("Mul", add_node("Sigmoid", forget_gate), cell), update)
        x = add_node("Mul", add_node("Sigmoid", output_gate), add_node("Tanh", cell))
        next_state += [x, cell]
    return x, add_node("Concat", *next_state, axis=0)


def export_decoder(load_weight: WeightLoader, tokenizer_path: Path, path: Path) -> None:
    czech, signs, names = (select_tokens(tokenizer_path, pattern) for pattern in (CZECH_TOKEN, SIGN_TOKEN, NAME_TOKEN))
    names = {token: token_id for token, token_id in names.items() if token not in czech}
    path.with_suffix(".json").write_text(json.dumps({"czech": [*czech], "signs": [*signs], "names": [*names]}))
    czech_ids = [*czech.values(), BLANK_ID]
    token_ids = [*czech_ids, *signs.values(), *names.values()]
    with path.with_suffix(".weights").open("wb") as file:
        graph = OnnxGraphBuilder(file)
        add_node, last_token = graph.add_node, graph.add_input("piece", [1], onnx.TensorProto.INT64)
        embedding = add_node("Gather", load_weight("decoder.embedding.weight")[token_ids], last_token)
        x, next_state = _add_lstm(graph, load_weight, embedding)
        x = graph.add_linear(x, *(load_weight(f"decoder.decoder_projector.{name}") for name in ("weight", "bias")))
        x = add_node("Relu", add_node("Add", graph.add_input("joint", ["window", DECODER_WIDTH]), x))
        weight, bias = load_weight("joint.head.weight"), load_weight("joint.head.bias")
        # A softmax ignores what all rows share, and what is left fits int8 better.
        logits = graph.add_int8_linear(x, weight[token_ids] - np.mean(weight[czech_ids], axis=0), bias[token_ids])
        # Classifiers were trained on scores that are normalized over the Czech tokens alone.
        czech_log_probs = add_node("LogSoftmax", add_node("Slice", logits, [0], [len(czech_ids)], [1]))
        normalizer = add_node(
            "Sub", add_node("Slice", logits, [0], [1], [1]), add_node("Slice", czech_log_probs, [0], [1], [1])
        )
        outputs = {
            "next_memory": next_state,
            "pieces": add_node("Sub", logits, normalizer),
            "durations": graph.add_linear(x, weight[-DURATION_COUNT:], bias[-DURATION_COUNT:]),
        }
        graph.save_model(path, outputs)
