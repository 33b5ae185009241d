"""Properties of all baseline classifiers, tested through their common interface."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from dactd.classifiers.base import PAPER_CLASSIFIERS, build_soft_targets, compute_accuracy, get_classifier_class
from dactd.classifiers.serialization import TrainingMetadata, load_model, save_model
from dactd.features.prosody import measure_prosody
from tests.harness.factories import make_example, make_glide, make_sentence, make_separable_corpus

NAMES = [*PAPER_CLASSIFIERS, "classic"]
TRAINABLE_NAMES = [name for name in NAMES if name != "rules"]
DEGENERATE_SENTENCES = [
    make_sentence(""),
    make_sentence("nevídáno " * 900, make_glide(90)),
    make_sentence("", measure_prosody(np.zeros(9, np.float32))),
]


@pytest.fixture(scope="module")
def saved_models(tmp_path_factory):
    directory, models = tmp_path_factory.mktemp("models"), {name: get_classifier_class(name)() for name in NAMES}
    for name, model in models.items():
        model.fit(make_separable_corpus(120), make_separable_corpus(12, 1))
        save_model(directory / name, model, TrainingMetadata("test"))
    return directory, models


def predict_probabilities(model, sentences):
    return np.array([model.predict_proba(sentence) for sentence in sentences])


@pytest.mark.parametrize("name", TRAINABLE_NAMES)
def test_accuracy_on_a_separable_corpus_is_at_least_95_percent(saved_models, name):
    test = make_separable_corpus(40, 2)
    assert (
        compute_accuracy(
            predict_probabilities(saved_models[1][name], [example.sentence for example in test]),
            build_soft_targets(test),
        )
        >= 0.95
    )


@pytest.mark.parametrize("name", NAMES)
def test_serialization_round_trip_preserves_probabilities(saved_models, name):
    sentences = [*DEGENERATE_SENTENCES, *(example.sentence for example in make_separable_corpus(8, 2))]
    loaded = predict_probabilities(load_model(saved_models[0] / name)[0], sentences)
    assert np.array_equal(loaded, predict_probabilities(saved_models[1][name], sentences))
    assert loaded.min() >= 0 and loaded.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", TRAINABLE_NAMES)
@pytest.mark.parametrize("acts", ["Y", "YY", "YYO"])
def test_training_on_a_tiny_corpus_never_predicts_an_unseen_act(name, acts):
    model = get_classifier_class(name)()
    model.fit([make_example(act, "" if index == 1 else "ano", make_glide(index)) for index, act in enumerate(acts)], [])
    probabilities = predict_probabilities(
        model, [make_sentence("ano", make_glide(1)), make_sentence("", make_glide(2))]
    )
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert set(probabilities.argmax(axis=1)) <= {"SOYQ".index(act) for act in acts}


def test_classic_trains_on_text_alone(tmp_path):
    model = get_classifier_class("classic")()
    model.fit(
        [replace(example, sentence=replace(example.sentence, prosody=None)) for example in make_separable_corpus(40)],
        [],
    )
    save_model(tmp_path / "model", model, TrainingMetadata("test"))
    assert (
        load_model(tmp_path / "model")[0].predict(make_sentence("kdy tam ráno", make_glide(3))).act == "other_question"
    )


def test_serving_imports_neither_scikit_learn_nor_scipy(saved_models):
    script = (
        "import pathlib, sys\n"
        "from dactd.classifiers.serialization import load_model\n"
        "from tests.harness.factories import make_glide, make_sentence\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    load_model(path)[0].predict(make_sentence('kdy', make_glide(1)))\n"
        "print([name for name in ('sklearn', 'scipy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved_models[0]], text=True) == "[]\n"
