"""The result of `dactd evaluate`, from which the JSON, terminal and HTML outputs are rendered."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dactd.classifiers.base import Array, Example
from dactd.dataset.corpus import Corpus
from dactd.evaluation.cross_validation import Predictions
from dactd.evaluation.metrics import McNemarResult, Metrics, compute_metrics, get_correctness_mask, run_mcnemar_test
from dactd.labels import ACTS


@dataclass(frozen=True)
class AblationResult:
    model: str
    without: str  # the feature
    accuracy: float
    macro_f1: float
    change: float  # in accuracy, relative to the full model
    p: float  # McNemar's, against the full model

    def to_json(self) -> dict[str, object]:
        return {
            "model": self.model,
            "without": self.without,
            "accuracy": self.accuracy,
            "macro_f1": self.macro_f1,
            "change": self.change,
            "p": self.p,
        }


@dataclass(frozen=True)
class EvaluationResult:
    corpus: Corpus
    examples: list[Example]  # one for each row
    words: str
    predictions: dict[str, Predictions]  # by model
    caveat: str | None = None  # why the scores may be too high
    folds: Array | None = None  # of each row; None for a trained model
    group: str | None = None
    seed: int | None = None
    ablated_model: str = ""
    ablated: dict[str, Predictions] = field(default_factory=dict)  # by the feature left out

    @cached_property
    def correct(self) -> dict[str, Array]:
        return {
            model: get_correctness_mask(predictions, self.examples) for model, predictions in self.predictions.items()
        }

    @cached_property
    def metrics(self) -> list[Metrics]:
        return [compute_metrics(model, predictions, self.examples) for model, predictions in self.predictions.items()]

    @cached_property
    def comparisons(self) -> list[McNemarResult]:
        return [
            run_mcnemar_test(a, b, self.correct[a], self.correct[b]) for a, b in itertools.combinations(self.correct, 2)
        ]

    @cached_property
    def ablation(self) -> list[AblationResult]:
        results, model = [], self.ablated_model
        for feature, predictions in self.ablated.items():
            metrics, full_correct = compute_metrics(model, predictions, self.examples), self.correct[model]
            p = run_mcnemar_test(model, feature, full_correct, get_correctness_mask(predictions, self.examples)).p
            results.append(
                AblationResult(
                    model, feature, metrics.accuracy, metrics.macro_f1, metrics.accuracy - float(full_correct.mean()), p
                )
            )
        return results

    @property
    def fold_count(self) -> int | None:
        return None if self.folds is None else len(np.unique(self.folds))

    def get_input_text(self, index: int) -> str:
        """The classifier input of the example at `index`."""
        return " ".join(word.word + word.mark for word in self.examples[index].sentence.words)

    def to_json(self) -> dict[str, object]:
        return {
            "accuracy": self.metrics[0].accuracy,
            "macro_f1": self.metrics[0].macro_f1,
            "caveat": self.caveat,
            "rows": len(self.examples),
            "skipped": dict(self.corpus.skipped),
            "words": self.words,
            "folds": self.fold_count,
            "group": self.group,
            "seed": self.seed,
            "acts": ACTS,
            "results": [metrics.to_json() for metrics in self.metrics],
            "mcnemar": [comparison.to_json() for comparison in self.comparisons],
            "ablation": [result.to_json() for result in self.ablation],
        }
