"""Trains and tests each model on each fold, with the folds in parallel."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from dactd.classifiers.base import Array, Classifier, Example
from dactd.classifiers.crf import WordCRF
from dactd.evaluation.act_bigram import ActBigramModel
from dactd.labels import DEFAULT_FUNCTIONS
from dactd.training.classifier_spec import ClassifierSpec
from dactd.training.splits import Split
from dactd.utils.progress import track_progress


def build_ablation_specs(specs: Sequence[ClassifierSpec]) -> tuple[str, dict[str, ClassifierSpec]]:
    """The name of the CRF with the most features, if any, and that CRF without each of them."""
    crfs = [
        (classifier_class.default_features, spec)
        for spec in specs
        if issubclass(classifier_class := spec.classifier_class, WordCRF)
    ]
    if not crfs:
        return "", {}
    features, full_spec = max(crfs, key=lambda crf: len(crf[0]))
    return full_spec.name, {
        ablated_feature: replace(full_spec, features=tuple(name for name in features if name != ablated_feature))
        for ablated_feature in features
    }


@dataclass(frozen=True)
class Predictions:
    """One classifier's outputs, in the order of the examples."""

    probabilities: Array  # [example, act]
    functions: Array
    curves: dict[str, Array] = field(default_factory=dict)  # as in Classifier.get_curves, averaged over the folds

    @classmethod
    def from_classifier(cls, model: Classifier, examples: Sequence[Example]) -> Self:
        predictions = [model.predict(example.sentence) for example in examples]
        return cls(
            np.array([prediction.probabilities for prediction in predictions], float),
            np.array([prediction.function for prediction in predictions]),
            model.get_curves(),
        )


def _run_fold(
    specs: Mapping[str, ClassifierSpec], examples: Sequence[Example], split: Split, seed: int
) -> dict[str, Predictions]:
    train, validation, test = (
        [examples[index] for index in indices] for indices in (split.train, split.validation, split.test)
    )
    results = {}
    for key, spec in specs.items():
        model = spec.create_classifier()
        model.fit(train, validation, seed)
        results[key] = Predictions.from_classifier(model, test)
    return results


def _concatenate_folds(parts: Sequence[Predictions], splits: Sequence[Split]) -> Predictions:
    order = np.concatenate([split.test for split in splits]).argsort()
    names = {name for part in parts for name in part.curves}
    return Predictions(
        np.concatenate([part.probabilities for part in parts])[order],
        np.concatenate([part.functions for part in parts])[order],
        {name: np.mean([part.curves[name] for part in parts if name in part.curves], axis=0) for name in names},
    )


def _exit_with_parent() -> None:
    """If the parent is killed, an orphaned worker would keep its standard output open forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _initialize_worker(thread_count: int) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    import sklearn  # noqa: F401  # loads the BLAS and OpenMP libraries that the limit must cover

    threadpool_limits(thread_count)


def _run_in_processes(
    specs: Mapping[str, ClassifierSpec], examples: Sequence[Example], splits: Sequence[Split], seed: int, jobs: int
) -> Iterator[dict[str, Predictions]]:
    thread_count = max((os.process_cpu_count() or 1) // jobs, 1)
    with ProcessPoolExecutor(jobs, initializer=_initialize_worker, initargs=(thread_count,)) as executor:
        try:
            yield from executor.map(partial(_run_fold, specs, examples, seed=seed), splits)
        except BaseException:
            executor.kill_workers()  # a normal shutdown would wait for the running folds
            raise


def _collect_folds(folds: Iterable[dict[str, Predictions]], splits: Sequence[Split]) -> dict[str, Predictions]:
    results = list(track_progress(folds, "Cross-validating", len(splits)))
    return {key: _concatenate_folds([result[key] for result in results], splits) for key in results[0]}


def cross_validate(
    specs: Mapping[str, ClassifierSpec], examples: Sequence[Example], splits: Sequence[Split], seed: int, jobs: int
) -> dict[str, Predictions]:
    jobs = min(jobs, len(splits))
    results: dict[str, Predictions] = {}
    # Hidden states are too large to copy into other processes, so classifiers that use them run in threads.
    if process_specs := {
        key: spec for key, spec in specs.items() if jobs > 1 and not spec.classifier_class.uses_states
    }:
        stateless = [replace(example, sentence=replace(example.sentence, hidden_states=None)) for example in examples]
        results |= _collect_folds(_run_in_processes(process_specs, stateless, splits, seed, jobs), splits)
    if thread_specs := {key: spec for key, spec in specs.items() if key not in results}:
        tasks = (delayed(_run_fold)(thread_specs, examples, split, seed) for split in splits)
        results |= _collect_folds(Parallel(jobs, prefer="threads", return_as="generator")(tasks), splits)
    return {key: results[key] for key in specs}


def rescore_with_bigram(
    base: Predictions, examples: Sequence[Example], splits: Sequence[Split], one_side: bool
) -> Predictions:
    """Rescore `base` with an act bigram model fitted to each fold's training set."""
    probabilities = base.probabilities.copy()
    for split in splits:
        bigram_model = ActBigramModel([examples[index] for index in split.train], one_side)
        probabilities[split.test] = bigram_model.rescore(
            [examples[index] for index in split.test], probabilities[split.test]
        )
    changed = probabilities.argmax(axis=1) != base.probabilities.argmax(axis=1)
    default_functions = np.array(list(DEFAULT_FUNCTIONS.values()))[probabilities.argmax(axis=1)]
    return Predictions(probabilities, np.where(changed, default_functions, base.functions))
