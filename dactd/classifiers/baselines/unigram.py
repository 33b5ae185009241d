"""Naive Bayes over words: equation 3 of Král, Cerisara and Klečková (2007)."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, Example, LexicalClassifier, softmax
from dactd.classifiers.baselines.word_counts import WordCountTable
from dactd.features.sentence import Sentence


class UnigramClassifier(LexicalClassifier):
    name = "unigram"
    uses_validation = False

    word_counts: WordCountTable

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        self.word_counts = WordCountTable.from_examples(train)

    def predict_proba(self, sentence: Sentence) -> Array:
        likelihoods = self.word_counts.get_likelihoods(self.word_counts.get_word_ids(sentence.forms))
        return softmax(self.word_counts.log_priors + np.log(likelihoods).sum(axis=0))

    def to_files(self) -> dict[str, bytes]:
        return self.word_counts.to_files()

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls()
        model.word_counts = WordCountTable.from_files(files)
        return model
