"""Grouped folds, for cross-validation and stacking."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from dactd.classifiers.base import Array, Example

INNER_FOLD_COUNT = 5


def assign_folds(groups: Sequence[Hashable], fold_count: int, seed: int) -> Array:
    """A fold index for each item. A group is never split, so there are no more folds than groups."""
    sizes = list(Counter(groups).items())
    size_heap = [(0, fold) for fold in range(fold_count)]
    fold_by_group = {}
    for index in np.random.default_rng(seed).permutation(len(sizes)):
        (group, size), (fold_size, fold) = sizes[index], size_heap[0]
        fold_by_group[group] = fold
        heapq.heapreplace(size_heap, (fold_size + size, fold))
    return np.array([fold_by_group[group] for group in groups])


def assign_dialogue_folds(examples: Sequence[Example], fold_count: int, seed: int) -> Array:
    """Group by dialogue if there are at least `fold_count` dialogues, and by example otherwise."""
    groups = [example.dialogue or index for index, example in enumerate(examples)]
    return assign_folds(groups if len(set(groups)) >= fold_count else range(len(examples)), fold_count, seed)


def predict_out_of_fold(
    examples: Sequence[Example], fit_predictor: Callable[[list[Example]], Callable[[Example], Array]], seed: int
) -> Array:
    """An output for each example, from a predictor that was fitted without its fold."""
    folds = assign_dialogue_folds(examples, INNER_FOLD_COUNT, seed)
    outputs = {}
    for fold in np.unique(folds):
        # A single example would leave the training set empty.
        predict = fit_predictor([examples[index] for index in np.flatnonzero(folds != fold).tolist()] or list(examples))
        outputs.update({index: predict(examples[index]) for index in np.flatnonzero(folds == fold).tolist()})
    return np.array([outputs[index] for index in range(len(examples))])
