"""The classifier interface and registry, shared by serving and training."""

import importlib
import io
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from dactd.errors import UsageError, format_suggestion
from dactd.features.sentence import Sentence
from dactd.labels import ACTS, DEFAULT_FUNCTIONS

Array = NDArray[Any]

# Imported lazily, so that the daemon starts without scikit-learn.
CLASSIFIERS = {
    "unigram": "baselines.unigram.UnigramClassifier",
    "multiscale": "baselines.multiscale.MultiscaleClassifier",
    "nonlinear": "baselines.nonlinear.NonlinearClassifier",
    "best-position": "baselines.best_position.BestPositionClassifier",
    "prosody-gmm": "baselines.prosody.ProsodyGMM",
    "prosody-mlp": "baselines.prosody.ProsodyMLP",
    "combination": "baselines.stacking.CombinationClassifier",
    "rules": "baselines.rules.RulesClassifier",
    "crf-baseline": "crf.BaselineCRF",
    "crf-syntax": "crf.SyntaxCRF",
    "classic": "baselines.stacking.ClassicClassifier",
    "fused": "fusion.FusionClassifier",
}
PAPER_CLASSIFIERS = tuple(name for name in CLASSIFIERS if name not in ("classic", "fused"))


@dataclass(frozen=True)
class Prediction:
    probabilities: Array  # in the order of ACTS; they sum to 1
    function: str

    @property
    def act(self) -> str:
        return ACTS[int(self.probabilities.argmax())]


@dataclass(frozen=True)
class Example:
    sentence: Sentence
    acts: tuple[str, ...]  # each counts as correct
    functions: tuple[str, ...] = ()
    dialogue: str = ""
    speaker: str = ""


class Classifier(ABC):
    """Immutable after training, so all threads and streams use one instance."""

    name: ClassVar[str]
    needs_audio: ClassVar[bool] = False
    # Training extracts prosody and hidden states, and reserves a validation set, only when a classifier uses them.
    uses_prosody: ClassVar[bool] = True
    uses_states: ClassVar[bool] = True
    uses_validation: ClassVar[bool] = True

    @property
    def has_encoder_weights(self) -> bool:
        """Whether it has weights for encoder hidden states, which tie it to one recognizer."""
        return False

    @abstractmethod
    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        """`validation` is for tuning hyperparameters, and may be empty."""

    @abstractmethod
    def predict_proba(self, sentence: Sentence) -> Array:
        """P(act), in the order of ACTS. A sentence may have no words, and no prosody."""

    def predict(self, sentence: Sentence) -> Prediction:
        if not sentence.words and sentence.prosody is None:  # such as an emoji; no model has training data for it
            return Prediction(np.eye(len(ACTS))[ACTS.index("statement")], "exclaim")
        return self.predict_nonempty(sentence)

    def predict_nonempty(self, sentence: Sentence) -> Prediction:
        probabilities = self.predict_proba(sentence)
        return Prediction(probabilities, DEFAULT_FUNCTIONS[ACTS[int(probabilities.argmax())]])

    def get_curves(self) -> dict[str, Array]:
        """Tuning curves from `fit`, for the report's plots."""
        return {}

    @abstractmethod
    def to_files(self) -> dict[str, bytes]:
        """The archive members, by name. They are plain data, never pickles."""

    @classmethod
    @abstractmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self: ...


@runtime_checkable
class SupportsFineTuning(Protocol):
    def fine_tune(self, examples: Sequence[Example], seed: int) -> Classifier:
        """Return a copy fine-tuned on `examples`; the original training data is not needed."""


class LexicalClassifier(Classifier):
    """Uses only the tokens, which have neither case nor punctuation."""

    uses_prosody = False
    uses_states = False


def build_soft_targets(examples: Sequence[Example]) -> Array:
    """Soft targets as [example, act]: the correct acts of an example divide a weight of 1 equally."""
    mask = np.array([[act in example.acts for act in ACTS] for example in examples], float).reshape(-1, len(ACTS))
    targets: Array = mask / mask.sum(axis=1, keepdims=True)
    return targets


def compute_accuracy(logits: Array, targets: Array) -> float:
    """The fraction of rows of `logits` [example, act] whose argmax is a correct act."""
    return float((targets[np.arange(len(targets)), logits.argmax(axis=1)] > 0).mean())


def compute_log_priors(targets: Array) -> Array:
    """log P(act). An act without examples gets about -690, so it is never predicted."""
    log_probs: Array = np.log(targets.mean(axis=0) + 1e-300)
    return log_probs


def get_classifier_class(name: str) -> type[Classifier]:
    if name not in CLASSIFIERS:
        raise UsageError(f"There is no model '{name}'. {format_suggestion(name, CLASSIFIERS)}")
    module, _, attribute = CLASSIFIERS[name].rpartition(".")
    classifier_class: type[Classifier] = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
    return classifier_class


def softmax(logits: Array) -> Array:
    """Over the last axis. Importing scipy's version would add 0.25 s to start-up."""
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    normalized: Array = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return normalized


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(data)) as arrays:
        return dict(arrays)
