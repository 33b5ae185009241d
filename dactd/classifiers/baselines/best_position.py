"""A weighted sum of word likelihoods over positions: equation 11 of Král, Cerisara and Klečková (2007)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import (
    Array,
    Example,
    LexicalClassifier,
    build_soft_targets,
    compute_accuracy,
    pack_arrays,
    unpack_arrays,
)
from dactd.classifiers.baselines.word_counts import WordCountTable
from dactd.classifiers.folds import predict_out_of_fold
from dactd.features.sentence import Sentence
from dactd.labels import ACTS

POSITION_COUNT = 20
STEP_COUNT, INITIAL_STEP_SIZE = 200, 0.05
SHARPNESS = 4  # exponent; higher values bring the smoothed error closer to the error rate
WEIGHTS_FILE = "positions.npz"


def compute_joint(word_counts: WordCountTable, sentence: Sentence) -> Array:
    """P(act) P(word at the position | act), as [position, act]."""
    values: Array = np.exp(word_counts.log_priors) * word_counts.get_aligned_likelihoods(sentence.forms, POSITION_COUNT)
    return values


def compute_smoothed_error(weights: Array, joints: Array, target_mask: Array) -> tuple[float, Array]:
    """The error rate under a soft decision, and its gradient with respect to `weights`."""
    scores = np.einsum("npa,pa->na", joints, weights)
    decision = (scores / scores.max(axis=1, keepdims=True)) ** SHARPNESS
    decision /= decision.sum(axis=1, keepdims=True)
    correct_mass = (decision * target_mask).sum(axis=1, keepdims=True)
    score_gradient = SHARPNESS * decision * (correct_mass - target_mask) / scores
    return float(1 - correct_mass.mean()), np.einsum("na,npa->pa", score_gradient, joints) / len(joints)


def project_onto_simplex(weights: Array) -> Array:
    """Project each column onto the probability simplex."""
    excess = (np.sort(weights, axis=0)[::-1].cumsum(axis=0) - 1) / np.arange(1, len(weights) + 1)[:, None]
    projected: Array = (weights - excess.max(axis=0)).clip(min=0)
    return projected


def optimize_weights(weights: Array, joints: Array, target_mask: Array) -> Array:
    step_size = INITIAL_STEP_SIZE
    error, gradient = compute_smoothed_error(weights, joints, target_mask)
    for _ in range(STEP_COUNT):
        candidate = project_onto_simplex(weights - step_size * gradient / (np.abs(gradient).max() + 1e-12))
        candidate_error, candidate_gradient = compute_smoothed_error(candidate, joints, target_mask)
        if candidate_error < error:
            weights, error, gradient, step_size = candidate, candidate_error, candidate_gradient, step_size * 1.2
        else:
            step_size /= 2
    return weights


def _fit_joint(examples: list[Example]) -> Callable[[Example], Array]:
    word_counts = WordCountTable.from_examples(examples)
    return lambda example: compute_joint(word_counts, example.sentence)


class BestPositionClassifier(LexicalClassifier):
    name = "best-position"

    word_counts: WordCountTable
    weights: Array  # P(position | act), as [position, act]

    def __init__(self) -> None:
        self._curves: dict[str, Array] = {}

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        self.word_counts = WordCountTable.from_examples(train)
        joints = np.array(
            [
                *predict_out_of_fold(train, _fit_joint, seed),
                *(compute_joint(self.word_counts, example.sentence) for example in validation),
            ]
        )
        targets = build_soft_targets([*train, *validation])
        tuning_rows = slice(len(train) if validation else 0, None)
        accuracies = np.array(
            [
                compute_accuracy(joints[tuning_rows, position], targets[tuning_rows])
                for position in range(POSITION_COUNT)
            ]
        )
        initial_weights = np.zeros((POSITION_COUNT, len(ACTS)))
        initial_weights[accuracies.argmax()] = 1
        # The validation set alone has too few sentences of the rare acts for 20 weights each.
        self.weights = optimize_weights(initial_weights, joints, targets > 0)
        self._curves = {"accuracy_by_position": accuracies, "position_weights": self.weights}

    def predict_proba(self, sentence: Sentence) -> Array:
        scores: Array = (compute_joint(self.word_counts, sentence) * self.weights).sum(axis=0)
        return scores / float(scores.sum())

    def get_curves(self) -> dict[str, Array]:
        return self._curves

    def to_files(self) -> dict[str, bytes]:
        return {**self.word_counts.to_files(), WEIGHTS_FILE: pack_arrays({"weights": self.weights})}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        model = cls()
        model.word_counts = WordCountTable.from_files(files)
        model.weights = unpack_arrays(files[WEIGHTS_FILE])["weights"]
        return model
