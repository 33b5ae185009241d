import unicodedata

import pytest

from dactd.classifiers.serialization import load_model
from dactd.dataset.corpus import read_corpus
from dactd.errors import DactdError
from dactd.features.sentence import MAX_SENTENCE_WORDS
from dactd.features.typed_text import MAX_LINE_LENGTH, MAX_SENTENCE_COUNT, split_sentences
from dactd.pipeline.text import MAX_LINE_WORDS, classify_line
from dactd.settings import resolve_model_path
from dactd.syntax.udpipe import UDPipeParser


@pytest.mark.parametrize(
    "sentences",
    [
        "Máte volno v sobotu?|Díky",
        "ahoj.|kdy to jede",
        "Přijedu 5. května v 8:30.|Kdy to jede?",
        "Ing. J. Novák bydlí v ul. Dlouhé č. 5.|Znáte ho?",
        "Jablka, hrušky atd.|Co ještě? 👍",
        "Zeptal se: „Kdy to jede?“ a odešel.|„Proč?“|Nevím.",
        "Máte volno :)|Díky",
        "1. Kdy vládl Karel IV. v Praze?",
        "no... kdy to jede",
        "Koukni na https://example.cz/?a=1.|Je to na example.cz taky?",
    ],
)
def test_line_is_split_at_sentence_boundaries(sentences):
    assert [sentence.text for sentence in split_sentences(sentences.replace("|", " "))] == sentences.split("|")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Máte volno v sobotu? Díky", "yes_no_question"),
        ("mate volno v sobotu?diky", "yes_no_question"),
        ("Kdy mi to přijde? Potřebuju to do pátku. Díky.", "other_question"),
        ("Kde jsi? Zavolej mi. Čekám.", "order"),
        ("Dobrý den. Chtěl bych lístek do Brna.", "statement"),
        *((f"Půjdeš domů? {emoticon}", "yes_no_question") for emoticon in (":D", "xD", ":-P", "<3", "^_^", "🙂")),
        *((line, "statement") for line in ("👍", "…", "---", ":)", ":D")),
    ],
)
def test_line_gets_the_act_of_its_last_question_or_order(labeller, line, expected):
    act = labeller.label_text(line)
    assert (act.act, act.text) == (expected, line)


def test_only_a_line_of_several_sentences_lists_them(labeller):
    act = labeller.label_text("Máte volno v sobotu? Díky")
    assert [(sentence.text, sentence.act, sentence.function) for sentence in act.sentences] == [
        ("Máte volno v sobotu?", "yes_no_question", "ask"),
        ("Díky", "statement", "thank"),
    ]
    assert act.confidence == act.sentences[0].confidence
    assert labeller.label_text("Máte volno v sobotu?").sentences == []


def test_length_limit_applies_after_normalization(labeller):
    assert labeller.label_text(unicodedata.normalize("NFD", "Kůň žere. " * (MAX_LINE_LENGTH // 10))).act == "statement"
    with pytest.raises(DactdError, match="more than 10000 characters"):
        labeller.label_text("\ufdfa" * 1000)  # a ligature of 18 characters


@pytest.mark.parametrize(
    "filler", ["a ", "Ano. ", "a " * 70 + "! ", "a"], ids=["words", "sentences", "both", "letters"]
)
def test_parser_input_is_bounded_for_any_line(filler):
    parsed = []

    class RecordingParser(UDPipeParser):
        def parse(self, forms):
            parsed.append(forms)
            return super().parse(forms)

    line = f"Kdy to jede? {filler * MAX_LINE_LENGTH}"[:MAX_LINE_LENGTH]
    act = classify_line(line, RecordingParser(resolve_model_path("czech")), load_model(resolve_model_path("fused"))[0])
    assert (act.sentences[0].text, act.sentences[0].act) == ("Kdy to jede?", "other_question")
    assert len(parsed) <= MAX_SENTENCE_COUNT
    assert max(map(len, parsed)) <= MAX_SENTENCE_WORDS
    assert sum(map(len, parsed)) <= MAX_LINE_WORDS


def test_corpus_accepts_a_row_without_words(tmp_path):
    (path := tmp_path / "chat.tsv").write_text("act\ttext\nS\t👍\n")
    assert [row.text for row in read_corpus(path).rows] == ["👍"]
