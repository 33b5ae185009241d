"""The word likelihoods of Král, Cerisara and Klečková (2007), section III.A."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, Example, build_soft_targets, compute_log_priors, pack_arrays, unpack_arrays
from dactd.labels import ACTS

VOCABULARY_FILE, COUNTS_FILE = "vocabulary.json", "lexicon.npz"
PSEUDOCOUNT = 0.1


def get_tree_nodes(length: int, depth: int) -> Array:
    """[scale, word]: the node in which each word begins. The root is 0, its halves are 1 and 2, and so on."""
    segments = 2 ** np.arange(depth + 1)[:, None]
    nodes: Array = segments - 1 + np.arange(length) * segments // max(length, 1)
    return nodes


def align_to_positions(values: Array, positions: int) -> Array:
    """Equation 4: a row for each position, from a row for each word. Words are repeated, or averaged."""
    if len(values) <= positions:
        return values[np.arange(positions) * len(values) // positions]
    bins = np.arange(len(values)) * positions // len(values)
    means: Array = np.add.reduceat(values, np.searchsorted(bins, np.arange(positions))) / np.bincount(bins)[:, None]
    return means


@dataclass
class WordCountTable:
    """How often each word occurs in each act, at every node of the position tree."""

    vocabulary: dict[str, int]
    counts: Array  # [node, word, act]; the last word index is the unknown word, with zero counts
    log_priors: Array

    def __post_init__(self) -> None:
        self._totals = self.counts.sum(axis=1) + PSEUDOCOUNT * self.counts.shape[1]

    @classmethod
    def from_examples(cls, examples: Sequence[Example], depth: int = 0) -> Self:
        vocabulary: dict[str, int] = {}
        sentences = [
            [vocabulary.setdefault(form, len(vocabulary)) for form in example.sentence.forms] for example in examples
        ]
        targets = build_soft_targets(examples)
        nodes = np.concatenate([get_tree_nodes(len(word_ids), depth) for word_ids in sentences], axis=1)
        word_ids = np.array([word for sentence in sentences for word in sentence], int)
        counts = np.zeros((2 ** (depth + 1) - 1, len(vocabulary) + 1, len(ACTS)))
        np.add.at(counts, (nodes, word_ids), targets.repeat(list(map(len, sentences)), axis=0))
        return cls(vocabulary, counts, compute_log_priors(targets))

    def get_word_ids(self, forms: Sequence[str]) -> Array:
        return np.array([self.vocabulary.get(form, -1) for form in forms], int)

    def get_likelihoods(self, word_ids: Array, nodes: Array | int = 0) -> Array:
        """P(word | act, node) as [word, act]. An unknown word is equally unlikely in every act."""
        known = (self.counts[nodes, word_ids] + PSEUDOCOUNT) / self._totals[nodes]
        with_unknown: Array = np.where(word_ids[:, None] < 0, PSEUDOCOUNT / self._totals[0].sum(), known)
        return with_unknown

    def get_aligned_likelihoods(self, forms: Sequence[str], positions: int) -> Array:
        """P(word | act) as [position, act]. A sentence without words counts as one unknown word."""
        return align_to_positions(self.get_likelihoods(self.get_word_ids(forms or [""])), positions)

    def to_files(self) -> dict[str, bytes]:
        return {
            VOCABULARY_FILE: json.dumps(list(self.vocabulary)).encode(),
            COUNTS_FILE: pack_arrays({"counts": self.counts, "log_priors": self.log_priors}),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        vocabulary = {form: index for index, form in enumerate(json.loads(files[VOCABULARY_FILE]))}
        arrays = unpack_arrays(files[COUNTS_FILE])
        return cls(vocabulary, arrays["counts"], arrays["log_priors"])
