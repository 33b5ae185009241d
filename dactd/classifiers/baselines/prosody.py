"""Classifiers over F0 and energy alone: equations 12 and 13 of Král, Cerisara and Klečková (2007)."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import (
    Array,
    Classifier,
    Example,
    build_soft_targets,
    compute_log_priors,
    pack_arrays,
    softmax,
    unpack_arrays,
)
from dactd.classifiers.baselines.mlp import MLP
from dactd.features.prosody import SEGMENT_COUNT, ProsodyContours, to_semitones
from dactd.features.sentence import Sentence
from dactd.labels import ACTS

GMM_FILE, MLP_FILE = "prosody-gmm.npz", "prosody-mlp.npz"
COMPONENT_COUNT, HIDDEN_SIZE = 3, 18
VARIANCE_FLOOR = 0.1  # relative to the corpus variance, so that no component collapses onto a few sentences


def extract_prosody_inputs(prosody: ProsodyContours | None) -> Array:
    """The 20 + 20 values, normalized by the sentence's median F0 and mean energy to remove speaker and gain."""
    if prosody is None:
        return np.zeros(2 * SEGMENT_COUNT)
    f0, energy = np.split(prosody.compute_paper_features(), 2)
    relative_f0 = to_semitones(f0, median) if (median := prosody.median_f0) else np.zeros(SEGMENT_COUNT)
    return np.concatenate([relative_f0, energy - energy.mean()], dtype=float)


def filter_audio_examples(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.sentence.prosody is not None]


def _build_dataset(examples: Sequence[Example]) -> tuple[Array, Array]:
    audio_examples = filter_audio_examples(examples)
    inputs = np.array([extract_prosody_inputs(example.sentence.prosody) for example in audio_examples])
    return inputs, build_soft_targets(audio_examples)


class ProsodyClassifier(Classifier):
    needs_audio = True
    uses_states = False


class ProsodyGMM(ProsodyClassifier):
    name = "prosody-gmm"
    uses_validation = False

    def __init__(self) -> None:
        self.log_weights = np.full((len(ACTS), COMPONENT_COUNT), -np.inf)  # includes the act prior
        self.means = np.zeros((len(ACTS), COMPONENT_COUNT, 2 * SEGMENT_COUNT))
        self.variances = np.ones_like(self.means)

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        inputs, targets = _build_dataset(train)
        scale = inputs.std(axis=0).clip(min=1e-3)
        for act, prior in enumerate(compute_log_priors(targets)):
            act_inputs = inputs[targets[:, act] > 0] / scale
            if not len(act_inputs):
                continue
            count = min(COMPONENT_COUNT, len(act_inputs))
            mixture = GaussianMixture(count, covariance_type="diag", reg_covar=VARIANCE_FLOOR, random_state=seed)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                # scikit-learn requires at least two rows.
                mixture.fit(act_inputs if len(act_inputs) > 1 else act_inputs.repeat(2, axis=0))
            self.log_weights[act, :count] = prior + np.log(mixture.weights_)
            self.means[act, :count] = mixture.means_ * scale
            self.variances[act, :count] = mixture.covariances_ * scale**2

    def predict_proba(self, sentence: Sentence) -> Array:
        distances = (extract_prosody_inputs(sentence.prosody) - self.means) ** 2 / self.variances
        scores = self.log_weights - (distances + np.log(self.variances)).sum(axis=2) / 2
        return softmax(np.logaddexp.reduce(scores, axis=1))

    def to_files(self) -> dict[str, bytes]:
        return {
            GMM_FILE: pack_arrays({"log_weights": self.log_weights, "means": self.means, "variances": self.variances})
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model, arrays = cls(), unpack_arrays(files[GMM_FILE])
        model.log_weights, model.means, model.variances = arrays["log_weights"], arrays["means"], arrays["variances"]
        return model


class ProsodyMLP(ProsodyClassifier):
    name = "prosody-mlp"

    mlp: MLP

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        self.mlp = MLP.train(*_build_dataset(train), _build_dataset(validation), HIDDEN_SIZE, seed)

    def predict_proba(self, sentence: Sentence) -> Array:
        return self.mlp(extract_prosody_inputs(sentence.prosody))

    def to_files(self) -> dict[str, bytes]:
        return {MLP_FILE: self.mlp.to_bytes()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls()
        model.mlp = MLP.from_bytes(files[MLP_FILE])
        return model
