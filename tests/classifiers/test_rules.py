import pytest

from dactd.classifiers.baselines.rules import RulesClassifier, cast_votes
from dactd.features.czech import is_question_word
from dactd.features.sentence import Sentence
from dactd.recognizer.base import Word
from tests.harness.factories import parse_tokens


@pytest.mark.parametrize(
    ("text", "expected_votes", "act"),
    [
        ("kdy/Db/2/advmod přijdeš/VB/0/root", "Q", "other_question"),
        ("a/J^/4/cc v/RR/3/case kolik/C?/4/obl jede/VB/0/root", "Q", "other_question"),
        ("zavři/Vi/0/root dveře/NN/1/obj", "OOO", "order"),
        ("nezavírej/VB/0/root", "OOO", "order"),
        ("ať/J,/2/mark jede/VB/0/root", "O", "order"),
        ("jede/VB/0/root vlak/NN/1/nsubj", "YY", "yes_no_question"),
        ("vlak/NN/2/nsubj jede/VB/0/root viď/TT/2/dep", "Y", "yes_no_question"),
        ("v/RR/3/case osm/Cn/3/nummod hodin/NN/0/root", "", "statement"),
        ("", "", "statement"),
        # Ties go to Q, then S, then Y, then O; a majority beats that order.
        ("co/PQ/3/obj to/PD/3/nsubj je/VB/0/root", "QS", "other_question"),
        ("chci/VB/0/root lístek/NN/1/obj", "YS", "statement"),
        ("můžeš/VB/0/root tak/Db/3/advmod pojď/Vi/1/conj", "YO", "yes_no_question"),
        ("dej/Vi/0/root to/PD/1/obj", "OOOS", "order"),
    ],
)
def test_rules_cast_votes_and_break_ties(text, expected_votes, act):
    tokens = parse_tokens(text)
    sentence = Sentence(tuple(Word(token.form, 0, 0) for token in tokens), tokens)
    assert "".join(cast_votes(sentence.tokens)) == expected_votes
    assert RulesClassifier().predict(sentence).act == act


@pytest.mark.parametrize("form", ["zač", "oč", "očpak", "kteri", "proc"])
def test_rules_exclude_some_question_words_of_the_gru(form):
    assert is_question_word(form)
    assert not list(cast_votes(parse_tokens(f"{form}/Db/0/root")))
