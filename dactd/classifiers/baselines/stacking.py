"""Lexical and prosodic classifiers stacked with an MLP: section III.D of Král, Cerisara and Klečková (2007)."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from dactd.classifiers.base import Array, Classifier, Example, build_soft_targets
from dactd.classifiers.baselines.mlp import MLP
from dactd.classifiers.baselines.nonlinear import NonlinearClassifier
from dactd.classifiers.baselines.prosody import ProsodyGMM, filter_audio_examples
from dactd.classifiers.crf import SyntaxCRF
from dactd.classifiers.folds import predict_out_of_fold
from dactd.features.sentence import Sentence

HIDDEN_SIZE = 12
PROBABILITY_FLOOR = 1e-4
MERGER_FILE = "merger.npz"


class StackedClassifier(Classifier):
    """Without audio, in training or at inference, only the lexical classifier is used."""

    uses_states = False
    lexical_class: ClassVar[type[Classifier]]
    prosody_class: ClassVar[type[Classifier]]

    def __init__(self) -> None:
        self.words, self.prosody = self.lexical_class(), self.prosody_class()
        self.merger: MLP | None = None

    def _fit_base_classifiers(self, train: Sequence[Example], validation: Sequence[Example], seed: int) -> None:
        self.words.fit(train, validation, seed)
        self.prosody.fit(train, validation, seed)

    def _predict_base_log_probs(self, sentence: Sentence) -> Array:
        """Logarithms make independent evidence additive."""
        probabilities = np.concatenate([self.words.predict_proba(sentence), self.prosody.predict_proba(sentence)])
        log_probs: Array = np.log(probabilities + PROBABILITY_FLOOR)
        return log_probs

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        audio_train, audio_validation = filter_audio_examples(train), filter_audio_examples(validation)
        if not audio_train:
            self.words.fit(train, validation, seed)
            return
        text_train = [example for example in train if example.sentence.prosody is None]

        def fit_predictor(examples: list[Example]) -> Callable[[Example], Array]:
            inner = type(self)()
            inner._fit_base_classifiers([*examples, *text_train], validation, seed)
            return lambda example: inner._predict_base_log_probs(example.sentence)

        self._fit_base_classifiers(train, validation, seed)
        inputs = predict_out_of_fold(audio_train, fit_predictor, seed)
        validation_inputs = np.array([self._predict_base_log_probs(example.sentence) for example in audio_validation])
        validation_data = validation_inputs, build_soft_targets(audio_validation)
        self.merger = MLP.train(inputs, build_soft_targets(audio_train), validation_data, HIDDEN_SIZE, seed)

    def predict_proba(self, sentence: Sentence) -> Array:
        if self.merger is None or sentence.prosody is None:
            return self.words.predict_proba(sentence)
        return self.merger(self._predict_base_log_probs(sentence))

    def to_files(self) -> dict[str, bytes]:
        if self.merger is None:
            return self.words.to_files()
        return {**self.words.to_files(), **self.prosody.to_files(), MERGER_FILE: self.merger.to_bytes()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls()
        model.words = cls.lexical_class.from_files(files)
        if MERGER_FILE in files:
            model.prosody, model.merger = cls.prosody_class.from_files(files), MLP.from_bytes(files[MERGER_FILE])
        return model


class CombinationClassifier(StackedClassifier):
    name = "combination"
    needs_audio = True
    lexical_class, prosody_class = NonlinearClassifier, ProsodyGMM


class ClassicClassifier(StackedClassifier):
    name = "classic"
    lexical_class, prosody_class = SyntaxCRF, ProsodyGMM
