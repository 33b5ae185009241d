"""Each model of the 2007 paper against a case worked out from its equations."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.neural_network import MLPClassifier

from dactd.classifiers.baselines import best_position, mlp
from dactd.classifiers.baselines.best_position import BestPositionClassifier
from dactd.classifiers.baselines.mlp import MLP
from dactd.classifiers.baselines.multiscale import MultiscaleClassifier
from dactd.classifiers.baselines.nonlinear import NonlinearClassifier, extract_segment_inputs
from dactd.classifiers.baselines.prosody import ProsodyGMM, ProsodyMLP, extract_prosody_inputs
from dactd.classifiers.baselines.stacking import ClassicClassifier, CombinationClassifier
from dactd.classifiers.baselines.unigram import UnigramClassifier
from dactd.classifiers.baselines.word_counts import WordCountTable, align_to_positions, get_tree_nodes
from dactd.classifiers.folds import predict_out_of_fold
from dactd.features.prosody import ProsodyContours
from tests.harness.factories import make_example, make_glide, make_sentence, make_separable_corpus

S, O, Y, Q = range(4)  # noqa: E741
# Three words and the unknown one, each with 0.1 added: S has 4.4 words in all, and Q has 2.4.
TINY_CORPUS = [make_example("S", "vím kdo"), make_example("S", "vím to"), make_example("Q", "kdo to")]


def fit_model(model, train, validation=()):
    model.fit(train, validation)
    return model


def expect_s_and_q(s, q):
    return pytest.approx([s / (s + q), 0, 0, q / (s + q)])


def test_unigram_follows_equation_3():
    model = fit_model(UnigramClassifier(), TINY_CORPUS)
    expected = expect_s_and_q(2 / 3 * 1.1 / 4.4 * 2.1 / 4.4, 1 / 3 * 1.1 / 2.4 * 0.1 / 2.4)
    assert model.predict_proba(make_sentence("kdo vím")) == expected
    assert model.predict_proba(make_sentence("kdo vím nevídáno")) == expected


def test_example_with_two_acts_adds_half_a_count_to_each():
    assert WordCountTable.from_examples([make_example("SY", "ano")]).counts[0, 0].tolist() == [0.5, 0, 0.5, 0]


def test_alignment_follows_equation_4():
    assert align_to_positions(np.array([[1], [2]]), 4).ravel().tolist() == [1, 1, 2, 2]
    assert align_to_positions(np.array([[1], [3], [5], [9]]), 2).ravel().tolist() == [2, 7]


def test_the_tree_halves_the_sentence_three_times():
    assert get_tree_nodes(4, 3).tolist() == [[0, 0, 0, 0], [1, 1, 2, 2], [3, 4, 5, 6], [7, 9, 11, 13]]


def test_multiscale_follows_equation_5():
    # In the first eighth S has `vím vím` and Q has `kdo`; in the fifth, S has `kdo to` and Q has `to`.
    finest = expect_s_and_q(2 / 3 * 0.1 / 2.4 * 1.1 / 2.4, 1 / 3 * 1.1 / 1.4 * 1.1 / 1.4)
    assert fit_model(MultiscaleClassifier(1), TINY_CORPUS).predict_proba(make_sentence("kdo to")) == finest
    # `kdo` opens only one sentence, so it backs off to the root, while `to` stays.
    backed_off = expect_s_and_q(2 / 3 * 1.1 / 4.4 * 1.1 / 2.4, 1 / 3 * 1.1 / 2.4 * 1.1 / 1.4)
    assert fit_model(MultiscaleClassifier(2), TINY_CORPUS).predict_proba(make_sentence("kdo to")) == backed_off
    unigram = fit_model(UnigramClassifier(), TINY_CORPUS).predict_proba(make_sentence("kdo to"))
    assert fit_model(MultiscaleClassifier(99), TINY_CORPUS).predict_proba(make_sentence("kdo to")) == pytest.approx(
        unigram
    )


WORD_ORDER_CORPUS = [make_example("S", "ví kdo")] * 30 + [make_example("Q", "kdo ví")] * 20


def test_multiscale_tunes_threshold_on_the_validation_set():
    model = fit_model(MultiscaleClassifier(200), WORD_ORDER_CORPUS, [make_example("Q", "kdo ví")])
    assert model.threshold == 20  # the highest at which the question keeps its positions
    assert model.get_curves()["accuracy_at_root"] == 0


def test_nonlinear_feeds_8_segments_to_a_32_12_4_perceptron():
    inputs = extract_segment_inputs(WordCountTable.from_examples(TINY_CORPUS), make_sentence("kdo vím")).reshape(8, 4)
    kdo, vím = np.array([1.1 / 4.4, 0.25, 0.25, 1.1 / 2.4]), np.array([2.1 / 4.4, 0.25, 0.25, 0.1 / 2.4])
    assert inputs == pytest.approx(np.array([kdo / kdo.sum()] * 4 + [vím / vím.sum()] * 4))
    network = fit_model(NonlinearClassifier(), make_separable_corpus(40)).mlp
    assert (network.hidden_weights.shape, network.output_weights.shape) == ((32, 12), (12, 4))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("acts", [[S, O, Y, Q], [S, Y, Q], [O, Q]])
def test_exported_mlp_matches_scikit_learn(acts):
    labels = np.array(acts * 30)
    inputs = np.random.default_rng(0).normal(5, 3, (len(labels), 3)) + 4 * labels[:, None]
    exported = MLP.train(inputs, np.eye(4)[labels], (inputs[:0], labels[:0]), 5, seed=1)
    standard = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    reference = MLPClassifier(
        (5,), "tanh", solver="lbfgs", alpha=mlp.L2_COEFFICIENTS[0], max_iter=mlp.MAX_ITERATIONS, random_state=1
    )
    assert exported(inputs)[:, acts] == pytest.approx(reference.fit(standard, labels).predict_proba(standard))


def test_best_position_follows_equation_11():
    model = fit_model(BestPositionClassifier(), TINY_CORPUS)
    model.weights = np.zeros((20, 4))
    model.weights[0], model.weights[19] = [0.25, 1, 1, 1], [0.75, 0, 0, 0]
    expected = expect_s_and_q(2 / 3 * (0.25 * 1.1 / 4.4 + 0.75 * 2.1 / 4.4), 1 / 3 * 1.1 / 2.4)
    assert model.predict_proba(make_sentence("kdo vím")) == expected


def test_best_position_is_initialized_at_the_most_accurate_position():
    corpus = [make_example("S", "to je dobré"), make_example("Y", "to je viď")] * 10
    model = fit_model(BestPositionClassifier(), corpus, corpus[:2])
    assert model.get_curves()["accuracy_by_position"].tolist() == [0.5] * 14 + [1] * 6
    assert model.weights[14:].sum(axis=0)[[S, Y]] == pytest.approx(1, abs=0.05)


def test_gradient_matches_finite_differences_and_descent_converges():
    rng = np.random.default_rng(0)
    target_mask, weights = np.eye(4)[rng.integers(4, size=200)], np.full((20, 4), 1 / 20)
    joints = rng.random((200, 20, 4))
    joints[:, 7] += target_mask
    error, gradient = best_position.compute_smoothed_error(weights, joints, target_mask)
    perturbation = 1e-7 * rng.normal(size=weights.shape)
    perturbed_error, _ = best_position.compute_smoothed_error(weights + perturbation, joints, target_mask)
    assert perturbed_error - error == pytest.approx((gradient * perturbation).sum(), rel=1e-3)
    fitted_weights = best_position.optimize_weights(np.eye(20)[[0] * 4].T, joints, target_mask)
    assert fitted_weights.argmax(axis=0).tolist() == [7] * 4
    assert fitted_weights.min() >= 0 and fitted_weights.sum(axis=0) == pytest.approx(1)


def test_prosody_inputs_are_invariant_to_speaker_f0_and_gain():
    steps = np.repeat(np.float32([100, 200, 200, 400]), 10)
    low, high = (ProsodyContours(steps * factor, steps / 10 + factor, steps > 0, 0) for factor in (1, 2))
    assert extract_prosody_inputs(low) == pytest.approx(np.repeat([-12, 0, 0, 12, -12.5, -2.5, -2.5, 17.5], 5))
    assert extract_prosody_inputs(high) == pytest.approx(extract_prosody_inputs(low))


def test_prosody_gmm_follows_equation_13():
    corpus = [make_example("Y" if index % 4 == 0 else "S", "", make_glide(0, index)) for index in range(120)]
    model, test = fit_model(ProsodyGMM(), corpus), make_sentence("", make_glide(0, 999))
    assert np.isfinite(model.log_weights).sum(axis=1).tolist() == [3, 0, 3, 0]
    assert np.exp(model.log_weights).sum(axis=1) == pytest.approx([0.75, 0, 0.25, 0])
    densities = norm.pdf(extract_prosody_inputs(test.prosody), model.means, np.sqrt(model.variances)).prod(axis=2)
    joint = (np.exp(model.log_weights) * densities).sum(axis=1)
    assert model.predict_proba(test) == pytest.approx(joint / joint.sum())


def test_prosody_mlp_follows_equation_12():
    model, test = fit_model(ProsodyMLP(), make_separable_corpus(40)), make_sentence("", make_glide(5))
    net = model.mlp
    assert (net.hidden_weights.shape, net.output_weights.shape) == ((40, 18), (18, 4))
    hidden = np.tanh(extract_prosody_inputs(test.prosody) @ net.hidden_weights + net.hidden_bias)
    odds = np.exp(hidden @ net.output_weights + net.output_bias)
    assert model.predict_proba(test) == pytest.approx(odds / odds.sum())


def test_out_of_fold_predictors_exclude_the_test_dialogue():
    corpus = [make_example("S", "ano", dialogue=f"talk {index % 7}") for index in range(21)]

    def fit_predictor(seen):
        return lambda item: np.array([sum(other.dialogue == item.dialogue for other in seen), int(item.dialogue[-1])])

    assert predict_out_of_fold(corpus, fit_predictor, 0).tolist() == [[0, index % 7] for index in range(21)]


@pytest.mark.parametrize("classifier_class", [CombinationClassifier, ClassicClassifier])
def test_stacking_ignores_an_overfitted_lexical_classifier(classifier_class):
    """Each sentence has a unique word. In-sample, the lexical classifier would look perfect."""
    rising = [make_example("Y", f"w{index}", make_glide(6, index)) for index in range(40)]
    falling = [make_example("S", f"w{index}", make_glide(-6, index)) for index in range(40, 80)]
    model = fit_model(classifier_class(), rising + falling)
    assert model.predict_proba(make_sentence("w50", make_glide(6, 500)))[Y] > 0.8


@pytest.mark.parametrize("classifier_class", [CombinationClassifier, ClassicClassifier])
def test_stacking_combines_complementary_classifiers(classifier_class):
    cases = {"S": ("jede to", -6), "Y": ("jede to", 6), "Q": ("kdy jede", -6)}
    corpus = [
        make_example(act, text, make_glide(f0_change, index))
        for index, (act, (text, f0_change)) in enumerate(list(cases.items()) * 30)
    ]
    model = fit_model(classifier_class(), corpus)
    assert [
        model.predict_proba(make_sentence(text, make_glide(f0_change, 500))).argmax()
        for text, f0_change in cases.values()
    ] == [
        S,
        Y,
        Q,
    ]
    assert model.predict_proba(make_sentence("kdy jede")) == pytest.approx(
        model.words.predict_proba(make_sentence("kdy jede"))
    )
