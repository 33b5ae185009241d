"""The papers' protocol: each fold is the test set once, and a tenth of the corpus is the validation set."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dactd.classifiers.base import Array, Classifier, Example
from dactd.classifiers.folds import assign_dialogue_folds, assign_folds
from dactd.dataset.corpus import Corpus
from dactd.errors import DactdError

DEFAULT_FOLD_COUNT = 10
VALIDATION_FRACTION = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """Indices into the list of examples."""

    train: Array
    validation: Array
    test: Array


def choose_folds(corpus: Corpus, group: str | None, fold_count: int | None, seed: int) -> tuple[Array, str]:
    """Each row's fold, and the grouping column. The `fold` column is used unless `group` or `fold_count` is given."""
    rows = corpus.rows
    if group is None and fold_count is None and any(row.fold for row in rows):
        group = "fold"
    elif group is None:
        group = "dialogue" if len({row.dialogue for row in rows}) > 1 else "row"
        if group == "row" and rows[0].dialogue:
            log.warning("%s has only one dialogue, so folds are assigned by row.", corpus.path)
    names = [str(row.number) if group == "row" else getattr(row, group) for row in rows]
    if group != "row" and "" in names and (group != "dialogue" or not any(names)):
        raise corpus.make_row_error(
            rows[names.index("")], f"{group} is empty. Fill in that column, or use another --group."
        )
    if len(set(names)) < 2:
        hint = "Add more sentences" if group == "row" else "Use another --group, such as row"
        raise DactdError(f"{corpus.path} has only one {group}, and cross-validation needs two. {hint}.")
    if group == "fold":
        ordered = sorted(set(names), key=lambda name: (len(name), name))
        return np.array(list(map({name: fold for fold, name in enumerate(ordered)}.get, names))), group
    groups = [name or row.number for name, row in zip(names, rows, strict=True)]
    return assign_folds(groups, min(fold_count or DEFAULT_FOLD_COUNT, len(rows)), seed), group


def make_split(examples: Sequence[Example], test: Array, seed: int) -> Split:
    """Split the indices that are not in `test` into training and validation sets."""
    remaining, validation_size = np.setdiff1d(np.arange(len(examples)), test), VALIDATION_FRACTION * len(examples)
    if validation_size < 1 or len(remaining) < 2 * validation_size:
        return Split(remaining, remaining[:0], test)
    inner_folds = assign_dialogue_folds(
        [examples[index] for index in remaining.tolist()], round(len(remaining) / validation_size), seed
    )
    is_validation = inner_folds == np.abs(np.bincount(inner_folds) - validation_size).argmin()
    return Split(remaining[~is_validation], remaining[is_validation], test)


def make_splits(examples: Sequence[Example], folds: Array, seed: int) -> list[Split]:
    return [make_split(examples, np.flatnonzero(folds == fold), seed + int(fold)) for fold in np.unique(folds)]


def fit_final_model(model: Classifier, examples: Sequence[Example], seed: int) -> None:
    """Train the final model: there is no test set, and a validation set only if `model` uses one."""
    validation_indices = set(
        make_split(examples, np.zeros(0, int), seed).validation.tolist() if model.uses_validation else ()
    )
    train = [example for index, example in enumerate(examples) if index not in validation_indices]
    model.fit(train, [examples[index] for index in sorted(validation_indices)], seed)
