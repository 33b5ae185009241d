"""Folds, metrics and the act bigram model."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dactd.dataset.corpus import Corpus, CorpusRow
from dactd.errors import DactdError
from dactd.evaluation.act_bigram import ActBigramModel
from dactd.evaluation.cross_validation import Predictions, cross_validate
from dactd.evaluation.metrics import compute_calibration_error, compute_metrics, run_mcnemar_test
from dactd.evaluation.result import EvaluationResult
from dactd.training.classifier_spec import ClassifierSpec
from dactd.training.splits import choose_folds, make_splits
from tests.harness.factories import make_example, make_separable_corpus

ROWS = [
    CorpusRow(index + 2, ("statement",), "ano", speaker=f"speaker {index % 3}", dialogue=f"dialogue {index // 5}")
    for index in range(200)
]
EXAMPLES = [make_example("S", "ano", None, row.dialogue, row.speaker) for row in ROWS]


def choose_row_folds(rows, group=None, fold_count=None, seed=0):
    return choose_folds(Corpus(Path("corpus.tsv"), rows, Counter()), group, fold_count, seed)


def test_ten_folds_are_80_10_10_and_keep_dialogues_apart():
    splits = make_splits(EXAMPLES, choose_row_folds(ROWS)[0], 0)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    for split in splits:
        parts = split.train, split.validation, split.test
        assert list(map(len, parts)) == [160, 20, 20]
        assert sum(len({ROWS[index].dialogue for index in part}) for part in parts) == 40


def test_three_speakers_give_three_folds_with_10_percent_validation():
    splits = make_splits(EXAMPLES, choose_row_folds(ROWS, "speaker")[0], 0)
    assert [len({ROWS[index].speaker for index in split.test}) for split in splits] == [1, 1, 1]
    assert all(17 <= len(split.validation) <= 23 for split in splits)


def test_seed_determines_the_folds():
    first, again, other = (choose_row_folds(ROWS, seed=seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_fold_column_is_used_unless_a_fold_count_is_given():
    rows = [replace(row, fold=str(1 + row.number % 2)) for row in ROWS]
    assert choose_row_folds(rows)[0].tolist() == [0, 1] * 100
    assert choose_row_folds(rows, fold_count=4)[1] == "dialogue"


@pytest.mark.parametrize(
    ("rows", "group", "message"),
    [
        (ROWS[:5], "dialogue", "only one dialogue"),
        (ROWS[:1], None, "only one row"),
        ([ROWS[0], replace(ROWS[1], speaker="")], "speaker", "row 3: speaker is empty"),
    ],
)
def test_impossible_grouping_raises_an_error(rows, group, message):
    with pytest.raises(DactdError, match=message):
        choose_row_folds(rows, group)


def test_test_examples_are_excluded_from_training():
    examples = [make_example("SQ"[index % 2], f"word{index}") for index in range(40)]
    splits = make_splits(examples, np.arange(40) // 2 % 4, 0)
    predictions = cross_validate({"unigram": ClassifierSpec("unigram")}, examples, splits, 0, jobs=1)["unigram"]
    assert predictions.probabilities.max() < 0.6


def test_worker_processes_give_the_same_predictions_as_one_job():
    examples = make_separable_corpus(40)
    splits = make_splits(examples, np.arange(40) % 4, 0)
    serial, parallel = (
        cross_validate({"unigram": ClassifierSpec("unigram")}, examples, splits, 0, jobs)["unigram"] for jobs in (1, 2)
    )
    assert np.array_equal(serial.probabilities, parallel.probabilities)


def test_json_output_keeps_its_keys():
    predictions = Predictions(np.eye(4)[[0] * len(ROWS)], np.array(["inform"] * len(ROWS)))
    corpus, by_model = Corpus(Path("corpus.tsv"), ROWS, Counter()), {"a": predictions, "b": predictions}
    output = EvaluationResult(corpus, EXAMPLES, "reference", by_model, ablated_model="a", ablated={"form": predictions})
    output = output.to_json()
    assert " ".join(output) == (
        "accuracy macro_f1 caveat rows skipped words folds group seed acts results mcnemar ablation"
    )
    assert {key: " ".join(output[key][0]) for key in ("results", "mcnemar", "ablation")} == {
        "results": "model accuracy interval macro_f1 recall confusion calibration_error function_accuracy",
        "mcnemar": "first second only_first only_second p",
        "ablation": "model without accuracy macro_f1 change p",
    }
    assert list(output["results"][0]["recall"].values()) == [1, None, None, None]


def test_metrics_match_hand_computed_values():
    examples = [
        replace(make_example(acts, ""), functions=("ask",)) for acts in ("S", "S", "S", "O", "Y", "SY", "QY", "Q")
    ]
    predicted = [0, 0, 1, 1, 0, 2, 0, 3]
    metrics = compute_metrics("unigram", Predictions(np.eye(4)[predicted], np.array(["ask", "inform"] * 4)), examples)
    assert (metrics.accuracy, metrics.function_accuracy) == (5 / 8, 0.5)
    assert metrics.interval == pytest.approx((0.3057, 0.8632), abs=1e-4)
    assert metrics.confusion == [[2, 1, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]]
    assert list(metrics.recall.values()) == [2 / 3, 1, 0.5, 0.5]
    assert metrics.macro_f1 == pytest.approx(np.mean([4 / 7, 2 / 3, 2 / 3, 2 / 3]))


def test_calibration_error_weights_each_bin_by_its_size():
    error = compute_calibration_error(np.array([0.95, 0.95, 1, 0.45]), np.array([True, False, True, True]))
    assert error == pytest.approx(3 / 4 * (2.9 / 3 - 2 / 3) + 1 / 4 * 0.55)


def test_mcnemar_counts_only_disagreements():
    first, second = np.array([1] * 9 + [0] + [1, 0] * 20, bool), np.array([0] * 9 + [1] + [1, 0] * 20, bool)
    assert run_mcnemar_test("a", "b", first, second).p == pytest.approx(2 * 11 / 1024)
    assert run_mcnemar_test("a", "b", first, first).p == 1


DIALOGUE = [
    make_example(*turn[:2], None, "dialogue", turn[2]) for turn in [("Q", "", "caller"), ("S", "", "clerk")] * 30
]


def test_bigram_conditions_on_the_previous_prediction_within_a_dialogue():
    bigram_model, uncertain = ActBigramModel(DIALOGUE), [0.5, 0, 0, 0.5]
    test = [make_example("S", "", None, "a"), make_example("S", "", None, "b"), make_example("S", "", None, "a")]
    rescored = bigram_model.rescore(test, np.array([[0.1, 0, 0, 0.9], uncertain, uncertain]))
    assert rescored[1, 3] == pytest.approx((1 + 5) / 11)  # the one dialogue opened with a question
    assert rescored[2, 0] == pytest.approx((30 + 5) / 40)  # all 30 questions had an answer


def test_one_side_bigram_conditions_on_the_same_speaker():
    rescored = ActBigramModel(DIALOGUE, one_side=True).rescore(
        DIALOGUE[:3], np.array([[0, 0, 0, 1], [1, 0, 0, 0], [0.5, 0, 0, 0.5]])
    )
    assert rescored[2, 3] == pytest.approx((29 + 5) / 39)
