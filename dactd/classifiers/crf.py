"""The word-level CRF of Král and Cerisara (2014), section 4."""

import itertools
import json
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import pycrfsuite

from dactd.classifiers.base import Array, Example, LexicalClassifier
from dactd.features.sentence import Sentence
from dactd.features.syntactic import ALL_FEATURES, BASELINE_FEATURES, extract_word_features
from dactd.labels import ACTS

Decision = Literal["bayes", "vote"]

# These strings are stored in model archives.
WEIGHTS_FILE, SETTINGS_FILE = "crf.crfsuite", "crf.json"
START_ATTRIBUTES = ["start"]
START_TAG_PREFIX = "start:"
SENTENCES_PER_SEQUENCE = 20
L1, L2 = 0.02, 0.3
MAX_ITERATIONS = 200  # long chains converge slowly, and early stopping gives arbitrary act priors


def _make_tag_path(act: str, length: int) -> list[str]:
    """The start token has its own tag, because CRFsuite's transitions cannot depend on attributes.

    Without it, the model cannot tell where the act may change. It would infer the majority act from the neighbouring
    sentences of a training sequence, and be biased towards rare acts on a single sentence.
    """
    return [START_TAG_PREFIX + act, *[act] * (length - 1)]


class WordCRF(LexicalClassifier):
    uses_validation = False
    default_features: ClassVar[tuple[str, ...]]

    def __init__(self, decision: Decision = "bayes", features: Sequence[str] | None = None) -> None:
        self.decision = decision
        self.features = tuple(features or self.default_features)
        self._tagger = pycrfsuite.Tagger()
        self._lock = threading.Lock()  # the tagger is stateful
        self._weights = b""

    def _extract_attributes(self, sentence: Sentence) -> list[list[str]]:
        words = extract_word_features(sentence.tokens)
        return [START_ATTRIBUTES, *([f"{name}={word[name]}" for name in self.features] for word in words)]

    def _load_weights(self, weights: bytes) -> None:
        self._weights = weights  # the tagger does not copy the buffer
        self._tagger.open_inmemory(weights)

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        from sklearn_crfsuite import CRF

        # In a corpus sorted by act, the transitions would fit the row order instead of the words.
        shuffled = [train[index] for index in np.random.default_rng(seed).permutation(len(train)).tolist()]
        sequences, tags = [], []
        for offset in range(0, len(train), SENTENCES_PER_SEQUENCE):
            batch = [
                (self._extract_attributes(example.sentence), example.acts[0])
                for example in shuffled[offset : offset + SENTENCES_PER_SEQUENCE]
            ]
            sequences.append(list(itertools.chain.from_iterable(items for items, _ in batch)))
            tags.append([tag for items, act in batch for tag in _make_tag_path(act, len(items))])
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "model.crfsuite")
            CRF(c1=L1, c2=L2, max_iterations=MAX_ITERATIONS, model_filename=str(path)).fit(sequences, tags)
            self._load_weights(path.read_bytes())

    def predict_proba(self, sentence: Sentence) -> Array:
        items = self._extract_attributes(sentence)
        constant_paths = [_make_tag_path(act, len(items)) for act in ACTS]
        with self._lock:
            self._tagger.set(items)
            known_tags = set(self._tagger.labels())
            # By the chain rule, equation 2 is the probability of the path with a constant act.
            path_probabilities = np.array(
                [self._tagger.probability(path) if known_tags.issuperset(path) else 0 for path in constant_paths]
            )
            best_path = [tag.removeprefix(START_TAG_PREFIX) for tag in self._tagger.tag()]
        posterior: Array = (path_probabilities + 1e-300) / (path_probabilities + 1e-300).sum()
        if self.decision == "bayes":
            return posterior
        # A posterior is below one vote, so it only breaks ties.
        votes: Array = np.array([best_path[1:].count(act) for act in ACTS]) + posterior / 2
        return votes / float(votes.sum())

    def to_files(self) -> dict[str, bytes]:
        settings = {"decision": self.decision, "features": self.features}
        return {WEIGHTS_FILE: self._weights, SETTINGS_FILE: json.dumps(settings).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        settings = json.loads(files[SETTINGS_FILE])
        model = cls(settings["decision"], settings["features"])
        model._load_weights(files[WEIGHTS_FILE])
        return model


class BaselineCRF(WordCRF):
    name = "crf-baseline"
    default_features = BASELINE_FEATURES


class SyntaxCRF(WordCRF):
    name = "crf-syntax"
    default_features = ALL_FEATURES
