import itertools

import numpy as np
import pytest

from dactd.classifiers.crf import BaselineCRF, SyntaxCRF
from dactd.features.syntactic import ALL_FEATURES, BASELINE_FEATURES
from dactd.labels import ACTS
from tests.harness.factories import FILLERS, make_example, make_sentence, make_separable_corpus

TEST_SENTENCE = make_sentence("kdy zavři chceš")


def compute_path_scores(model):
    """Every tag sequence's score, summed from the trained weights."""
    weights, items = model._tagger.info(), model._extract_attributes(TEST_SENTENCE)
    return {
        path: sum(
            weights.state_features.get((name, tag), 0) for item, tag in zip(items, path, strict=True) for name in item
        )
        + sum(weights.transitions.get(pair, 0) for pair in itertools.pairwise(path))
        for path in itertools.product(weights.labels, repeat=len(items))
    }


def train_crf(decision):
    model = SyntaxCRF(decision)
    model.fit(make_separable_corpus(80), [])
    return model


def test_bayes_follows_equation_2():
    model = train_crf("bayes")
    scores = compute_path_scores(model)
    odds = np.exp([scores[f"start:{act}", act, act, act] for act in ACTS])
    assert model.predict_proba(TEST_SENTENCE) == pytest.approx(odds / odds.sum(), rel=1e-3)


def test_vote_counts_tags_of_the_viterbi_path():
    model = train_crf("vote")
    scores = compute_path_scores(model)
    tags = [tag.removeprefix("start:") for tag in max(scores, key=scores.get)[1:]]
    vote_counts = np.array([tags.count(act) for act in ACTS]) + train_crf("bayes").predict_proba(TEST_SENTENCE) / 2
    assert model.predict_proba(TEST_SENTENCE) == pytest.approx(vote_counts / vote_counts.sum())


@pytest.mark.parametrize(
    ("classifier_class", "features"), [(BaselineCRF, BASELINE_FEATURES), (SyntaxCRF, ALL_FEATURES)]
)
def test_start_token_precedes_word_attributes(classifier_class, features):
    start, *words = classifier_class()._extract_attributes(TEST_SENTENCE)
    assert start == ["start"]
    assert [tuple(name.partition("=")[0] for name in word) for word in words] == [features] * 3


def test_multi_sentence_training_preserves_the_prior_for_single_sentences():
    rng = np.random.default_rng(0)
    corpus = [make_example(act, " ".join(rng.choice(FILLERS, 3))) for act in rng.choice(list("SSSSSSSOYQ"), 400)]
    model = SyntaxCRF()
    model.fit(corpus, [])
    assert ("statement", "start:order") in model._tagger.info().transitions
    assert np.mean([model.predict_proba(item.sentence)[0] for item in corpus]) == pytest.approx(0.7, abs=0.2)


def test_sorting_the_corpus_by_act_does_not_change_confidence():
    corpus, confidences = make_separable_corpus(200), []
    for train in (corpus, sorted(corpus, key=lambda item: item.acts)):
        model = SyntaxCRF()
        model.fit(train, [])
        confidences.append([model.predict_proba(item.sentence).max() for item in make_separable_corpus(8, 2)])
    assert confidences[1] == pytest.approx(confidences[0], abs=0.02)
