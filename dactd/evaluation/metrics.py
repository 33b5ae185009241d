"""Metrics. If a row has several acts, its reference is the predicted act if that is among them, else the first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, f1_score, recall_score

from dactd.classifiers.base import Array, Example, build_soft_targets
from dactd.evaluation.cross_validation import Predictions
from dactd.labels import ACTS

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Metrics:
    model: str
    accuracy: float
    interval: tuple[float, float]  # Wilson's, 95%
    macro_f1: float  # over the acts that occur or are predicted
    recall: dict[str, float | None]  # None for an act that does not occur
    confusion: list[list[int]]  # [true act][predicted act], in the order of ACTS
    calibration_error: float
    function_accuracy: float | None  # over the rows that have a function

    def to_json(self) -> dict[str, object]:
        return {
            "model": self.model,
            "accuracy": self.accuracy,
            "interval": self.interval,
            "macro_f1": self.macro_f1,
            "recall": self.recall,
            "confusion": self.confusion,
            "calibration_error": self.calibration_error,
            "function_accuracy": self.function_accuracy,
        }


@dataclass(frozen=True)
class McNemarResult:
    """McNemar's exact test, on the sentences that only one of two models classifies correctly."""

    first: str
    second: str
    only_first: int
    only_second: int
    p: float

    def to_json(self) -> dict[str, object]:
        return {
            "first": self.first,
            "second": self.second,
            "only_first": self.only_first,
            "only_second": self.only_second,
            "p": self.p,
        }


def get_correctness_mask(predictions: Predictions, examples: Sequence[Example]) -> Array:
    correct: Array = (
        build_soft_targets(examples)[np.arange(len(examples)), predictions.probabilities.argmax(axis=1)] > 0
    )
    return correct


def compute_calibration_error(confidences: Array, correct: Array) -> float:
    """The mean gap between confidence and accuracy, in bins of equal width."""
    bins = (confidences * CALIBRATION_BIN_COUNT).astype(int).clip(max=CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidences - correct)).sum() / len(correct))


def compute_metrics(model: str, predictions: Predictions, examples: Sequence[Example]) -> Metrics:
    correct, predicted = get_correctness_mask(predictions, examples), predictions.probabilities.argmax(axis=1)
    truth = np.where(correct, predicted, [ACTS.index(example.acts[0]) for example in examples])
    labels = range(len(ACTS))
    recalls = recall_score(truth, predicted, labels=labels, average=None, zero_division=np.nan)
    interval = binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")
    functions = [
        function in example.functions
        for function, example in zip(predictions.functions, examples, strict=True)
        if example.functions
    ]
    return Metrics(
        model,
        float(correct.mean()),
        (float(interval.low), float(interval.high)),
        float(f1_score(truth, predicted, average="macro")),
        {act: None if np.isnan(recall) else float(recall) for act, recall in zip(ACTS, recalls, strict=True)},
        confusion_matrix(truth, predicted, labels=labels).tolist(),
        compute_calibration_error(predictions.probabilities.max(axis=1), correct),
        float(np.mean(functions)) if functions else None,
    )


def run_mcnemar_test(first: str, second: str, first_correct: Array, second_correct: Array) -> McNemarResult:
    only_first, only_second = int((first_correct & ~second_correct).sum()), int((second_correct & ~first_correct).sum())
    p = binomtest(only_first, only_first + only_second).pvalue if only_first or only_second else 1
    return McNemarResult(first, second, only_first, only_second, float(p))
