"""Word likelihoods by position, with back-off in a tree: equation 5 of Král, Cerisara and Klečková (2007)."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, Example, LexicalClassifier, build_soft_targets, compute_accuracy, softmax
from dactd.classifiers.baselines.word_counts import WordCountTable, get_tree_nodes
from dactd.features.sentence import Sentence

THRESHOLD_FILE = "threshold.txt"
DEPTH = 3
THRESHOLDS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100, 200)


class MultiscaleClassifier(LexicalClassifier):
    name = "multiscale"

    word_counts: WordCountTable

    def __init__(self, threshold: int = 5) -> None:
        """`fit` replaces `threshold` if it is given a validation set."""
        self.threshold = threshold
        self._curves: dict[str, Array] = {}

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        self.word_counts = WordCountTable.from_examples(train, DEPTH)
        if not validation:
            return
        targets = build_soft_targets(validation)
        *accuracies, root_accuracy = (
            compute_accuracy(
                np.array([self._compute_logits(example.sentence, threshold) for example in validation]), targets
            )
            for threshold in (*THRESHOLDS, np.inf)
        )
        # Ties go to the highest threshold, whose estimates use the most data.
        self.threshold = max(zip(accuracies, THRESHOLDS, strict=True))[1]
        self._curves = {"accuracy_by_threshold": np.array(accuracies), "accuracy_at_root": np.array(root_accuracy)}

    def _compute_logits(self, sentence: Sentence, threshold: float) -> Array:
        word_ids = self.word_counts.get_word_ids(sentence.forms)
        nodes = get_tree_nodes(len(word_ids), DEPTH)
        # Finer nodes have higher indices; the root, 0, is the fallback.
        counts = self.word_counts.counts[nodes, word_ids].sum(axis=2).round()
        likelihoods = self.word_counts.get_likelihoods(word_ids, np.where(counts >= threshold, nodes, 0).max(axis=0))
        logits: Array = self.word_counts.log_priors + np.log(likelihoods).sum(axis=0)
        return logits

    def predict_proba(self, sentence: Sentence) -> Array:
        return softmax(self._compute_logits(sentence, self.threshold))

    def get_curves(self) -> dict[str, Array]:
        return self._curves

    def to_files(self) -> dict[str, bytes]:
        return {**self.word_counts.to_files(), THRESHOLD_FILE: str(self.threshold).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls(int(files[THRESHOLD_FILE]))
        model.word_counts = WordCountTable.from_files(files)
        return model
