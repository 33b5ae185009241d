"""A small GRU text encoder over hashed subword features, trained by `corpus/recipe/train_gru.py`."""

import functools
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dactd.audio.pcm import FloatArray
from dactd.features.czech import ImperativeLexicon, is_question_word, normalize_spelling
from dactd.recognizer.base import Word
from dactd.utils.onnx import open_session

Clauses = list[list[str]]  # lower-case words

BUCKET_COUNT = 2**16
NETWORK_FILE, IMPERATIVES_FILE = "reader.onnx", "imperatives.tsv"
INPUT_NAME = "parts"
RECENT_HYPOTHESIS_COUNT = 8


@dataclass(frozen=True)
class GruOutputs:
    """The network's outputs, in the order of its graph."""

    acts: FloatArray  # log-probabilities, for a complete sentence
    partial_acts: FloatArray  # log-probabilities, for a sentence prefix
    functions: FloatArray
    complete: FloatArray  # one value: the log-odds that the last word ends a sentence
    boundaries: FloatArray  # for each word, the log-odds that another sentence follows it
    embedding: FloatArray


def hash_feature(feature: str, bucket_count: int = BUCKET_COUNT) -> int:
    return zlib.crc32(feature.encode(errors="replace")) % bucket_count


def split_clauses(words: Sequence[Word]) -> Clauses:
    clauses: Clauses = [[]]
    for word in words:
        clauses[-1].append(word.word.lower())
        if word.mark:
            clauses.append([])
    return [clause for clause in clauses if clause]


class SubwordHasher:
    """Maps each word to embedding indices. The feature strings are hashed, so stored models depend on their text."""

    def __init__(self, imperatives: ImperativeLexicon) -> None:
        self._imperatives = imperatives
        self._hash_word_cached = functools.lru_cache(2**14)(self._hash_word)

    def __call__(self, clauses: Clauses, punctuated: bool) -> list[list[int]]:
        accented = not all(form.isascii() for clause in clauses for form in clause)
        return [
            [*self._hash_word_cached(form, accented), hash_feature(f"opens {punctuated and index == 0} {punctuated}")]
            for clause in clauses or [[""]]
            for index, form in enumerate(clause)
        ]

    def _hash_word(self, form: str, accented: bool) -> list[int]:
        word = normalize_spelling(form)
        features = [
            "asks" if is_question_word(form) else f"imperative {self._imperatives.match_form(form, accented)}",
            f"word {word}",
            *(f"start {size} {word[:size]}" for size in (2, 3, 4, 6)),
            *(f"end {size} {word[-size:]}" for size in (1, 2, 3, 4, 5)),
        ]
        return [hash_feature(feature) for feature in features]


class GruTextEncoder:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = {name: files[name] for name in (NETWORK_FILE, IMPERATIVES_FILE)}
        self._session = open_session(files[NETWORK_FILE])
        self._hasher = SubwordHasher(ImperativeLexicon(files[IMPERATIVES_FILE].decode()))
        # The endpointer and then the classifier encode the same hypothesis.
        self._encode_cached = functools.lru_cache(RECENT_HYPOTHESIS_COUNT)(self._encode_clauses)

    def encode_words(self, words: Sequence[Word]) -> GruOutputs:
        """The network sees the positions of punctuation, but not its type."""
        return self._encode_cached(tuple(map(tuple, split_clauses(words))), any(word.mark for word in words))

    def _encode_clauses(self, clauses: tuple[tuple[str, ...], ...], punctuated: bool) -> GruOutputs:
        features = self._hasher(list(map(list, clauses)), punctuated)
        return GruOutputs(*(output[0] for output in self._session.run(None, {INPUT_NAME: np.array([features])})))


@functools.lru_cache(2)
def _load_shared_encoder(network: bytes, imperatives: bytes) -> GruTextEncoder:
    return GruTextEncoder({NETWORK_FILE: network, IMPERATIVES_FILE: imperatives})


def load_text_encoder(files: Mapping[str, bytes]) -> GruTextEncoder:
    """Archives that hold the same network share one encoder."""
    return _load_shared_encoder(files[NETWORK_FILE], files[IMPERATIVES_FILE])
