import unicodedata

import pytest

from corpus.recipe.data.text_corpus import CORPUS_DIRECTORY, read_labelled_texts
from dactd.features.czech import remove_accents
from dactd.labels import ACTS
from tests.harness.audio_fixtures import CLIPS

SENTENCES = {
    "Chtěl bych jet zítra ráno do Písku.": "statement",
    "Nevím, kdy to jede.": "statement",
    "Zavři prosím to okno!": "order",
    "Řekni mi, kdy to jede.": "order",
    "Máte ještě volné místo u okna?": "yes_no_question",
    "Víš, kdy to jede?": "yes_no_question",
    "A z kterého nástupiště to jede?": "other_question",
    "Chcete jet rychlíkem, nebo osobním?": "other_question",
}


@pytest.mark.parametrize("act", ACTS)
def test_real_speech_gets_the_expected_act(labeller, act):
    (result,) = labeller.label_file(CLIPS[act], whole=True)
    assert result.act == act and result.confidence == max(result.probabilities.values())
    assert sum(result.probabilities.values()) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("text", SENTENCES)
def test_case_and_accents_do_not_change_a_typed_act(labeller, text):
    spellings = (text, text.upper(), text.lower(), unicodedata.normalize("NFD", text), remove_accents(text))
    assert {labeller.label_text(spelling).act for spelling in spellings} == {SENTENCES[text]}


def test_typed_punctuation_changes_the_act(labeller):
    assert [labeller.label_text(f"Půjdeš domů{mark}").act for mark in "?."] == ["yes_no_question", "statement"]


@pytest.mark.parametrize(
    ("text", "function"),
    [("Dobrý den.", "greet"), ("Děkuji vám.", "thank"), ("Ano.", "agree"), ("Mohl byste mi poradit?", "request")],
)
def test_text_gets_the_expected_function(labeller, text, function):
    assert labeller.label_text(text).function == function


def test_held_out_accuracy_is_at_least_92_percent(labeller):
    texts = read_labelled_texts(CORPUS_DIRECTORY / "heldout/railway.tsv")
    assert sum(labeller.label_text(text.text).act in text.acts for text in texts) / len(texts) >= 0.92


@pytest.mark.parametrize("text", ["?", "…", "🙂", "42", "a" * 9000, "ano " * 2000], ids=lambda text: text[:4])
def test_degenerate_text_gets_a_normalized_distribution(labeller, text):
    assert sum(labeller.label_text(text).probabilities.values()) == pytest.approx(1, abs=0.001)
