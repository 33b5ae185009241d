"""Unigram probabilities in 8 segments, merged by an MLP: equation 6 of Král, Cerisara and Klečková (2007)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, Example, LexicalClassifier, build_soft_targets
from dactd.classifiers.baselines.mlp import MLP
from dactd.classifiers.baselines.word_counts import WordCountTable
from dactd.classifiers.folds import predict_out_of_fold
from dactd.features.sentence import Sentence

MLP_FILE = "nonlinear.npz"
SEGMENT_COUNT, HIDDEN_SIZE = 8, 12


def extract_segment_inputs(word_counts: WordCountTable, sentence: Sentence) -> Array:
    """Each segment's likelihoods, scaled to sum to 1, because a word's overall frequency is uninformative."""
    likelihoods = word_counts.get_aligned_likelihoods(sentence.forms, SEGMENT_COUNT)
    inputs: Array = (likelihoods / likelihoods.sum(axis=1, keepdims=True)).ravel()
    return inputs


def _fit_extractor(examples: list[Example]) -> Callable[[Example], Array]:
    word_counts = WordCountTable.from_examples(examples)
    return lambda example: extract_segment_inputs(word_counts, example.sentence)


class NonlinearClassifier(LexicalClassifier):
    name = "nonlinear"

    word_counts: WordCountTable
    mlp: MLP

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        self.word_counts = WordCountTable.from_examples(train)
        validation_data = (
            np.array([extract_segment_inputs(self.word_counts, example.sentence) for example in validation]),
            build_soft_targets(validation),
        )
        self.mlp = MLP.train(
            predict_out_of_fold(train, _fit_extractor, seed),
            build_soft_targets(train),
            validation_data,
            HIDDEN_SIZE,
            seed,
        )

    def predict_proba(self, sentence: Sentence) -> Array:
        return self.mlp(extract_segment_inputs(self.word_counts, sentence))

    def to_files(self) -> dict[str, bytes]:
        return {**self.word_counts.to_files(), MLP_FILE: self.mlp.to_bytes()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls()
        model.word_counts, model.mlp = WordCountTable.from_files(files), MLP.from_bytes(files[MLP_FILE])
        return model
