"""The dialogue grammar that the 2007 paper proposes as future work: a bigram prior over acts."""

from collections.abc import Iterator, Sequence

import numpy as np

from dactd.classifiers.base import Array, Example, build_soft_targets
from dactd.labels import ACTS

START_STATE = len(ACTS)  # the history of a dialogue's first sentence
SMOOTHING = 10  # pseudocount of the unigram prior in each row of counts


class ActBigramModel:
    """With `one_side`, the previous act is the speaker's own, as in a recording of one side of a call."""

    def __init__(self, train: Sequence[Example], one_side: bool = False) -> None:
        self._one_side = one_side
        targets = build_soft_targets(train)
        counts = np.zeros((len(ACTS) + 1, len(ACTS)))
        for index, previous in self._iterate_pairs(train):
            counts[START_STATE if previous is None else targets[previous].argmax()] += targets[index]
        prior = targets.mean(axis=0) + 1e-9
        bigram = (counts + SMOOTHING * prior) / (counts.sum(axis=1, keepdims=True) + SMOOTHING)
        self.factors: Array = bigram / prior  # a classifier's posterior already includes the unigram prior

    def _iterate_pairs(self, examples: Sequence[Example]) -> Iterator[tuple[int, int | None]]:
        """Yield each example's index with that of its predecessor, or None."""
        last_index: dict[tuple[str, str], int] = {}
        for index, example in enumerate(examples):
            key = (example.dialogue, example.speaker if self._one_side else "")
            yield index, last_index.get(key) if example.dialogue else None
            last_index[key] = index

    def rescore(self, examples: Sequence[Example], probabilities: Array) -> Array:
        """Rescore in order, conditioning on the previous predicted act, never on a reference label."""
        rescored = probabilities.copy()
        for index, previous in self._iterate_pairs(examples):
            rescored[index] *= self.factors[START_STATE if previous is None else rescored[previous].argmax()]
            rescored[index] /= rescored[index].sum()
        return rescored
