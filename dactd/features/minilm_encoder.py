"""A small pretrained multilingual encoder, fine-tuned for acts and functions by `corpus/recipe/train_minilm.py`."""

from collections.abc import Mapping, Sequence

import numpy as np
from tokenizers import Tokenizer

from dactd.audio.pcm import FloatArray
from dactd.features.gru_encoder import Clauses, split_clauses
from dactd.recognizer.base import Word
from dactd.utils.onnx import open_session

NETWORK_FILE, TOKENIZER_FILE = "minilm.onnx", "minilm.json"
INPUT_NAME = "pieces"


def join_clauses(clauses: Clauses) -> str:
    return ", ".join(map(" ".join, clauses))


class MiniLMClassifier:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._session = open_session(files[NETWORK_FILE])
        self._tokenizer = Tokenizer.from_buffer(files[TOKENIZER_FILE])

    def predict_log_probs(self, words: Sequence[Word]) -> tuple[FloatArray, FloatArray]:
        """The log-probabilities of the acts, and of the functions."""
        token_ids = self._tokenizer.encode(join_clauses(split_clauses(words))).ids
        acts, functions = self._session.run(None, {INPUT_NAME: np.array([token_ids])})
        return acts, functions
