import json
import re

import numpy as np
import pytest

from corpus.recipe.data.tts import synthesize_speech
from dactd.recognizer.base import Hypothesis
from dactd.recognizer.parakeet.decoder import GreedyTdtDecoder
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.word_assembly import DecoderStep, assemble_words
from dactd.utils.filesystem import Cache


@pytest.fixture(scope="module")
def transcribe(labeller):
    model_path = ensure_exported_model(Cache(), None) / "decoder.onnx"

    def run(text, hotwords=()):
        (samples,) = synthesize_speech([text], "machac")
        joint_input = labeller.components.recognizer.encoder.encode(samples).joint_input
        return Hypothesis(GreedyTdtDecoder(model_path, hotwords).decode(joint_input)).text

    return run


def test_percent_is_not_decoded_as_another_number(transcribe):
    assert re.search("je (9|devět) ?(%|procent) ročně", transcribe("Úrok je devět procent ročně."))


def test_vocabulary_has_the_signs_and_name_letters_of_czech_text():
    vocabulary = json.loads((ensure_exported_model(Cache(), None) / "decoder.json").read_bytes())
    assert {*"%:/$€£-'", "▁-", "▁Ü"} <= {*vocabulary["czech"], *vocabulary["signs"]}
    assert {*"üöäßłľôñçø"} <= {*vocabulary["names"]}


def test_hotword_phrase_gets_its_listed_capitals(transcribe):
    assert "Hlavní Nádraží" in transcribe("Jedu na hlavní nádraží.", ["Hlavní Nádraží"])


@pytest.mark.parametrize("text", ["Nová kniha leží na stole.", "To město je na horách."])
def test_part_of_a_hotword_phrase_changes_nothing(transcribe, text):
    assert transcribe(text, ["Nové Město nad Metují", "Ústí nad Orlicí"]) == transcribe(text)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("▁v ▁ 8 : 3 0 .", "v 8:30."),
        ("▁o ▁ 9 ▁ % .", "o 9 %."),
        ("▁ 5 0 ▁ € , ▁ 9 0 ▁km / h", "50 €, 90 km/h"),
        ("▁šest %", "šest %"),
        ("▁Je ▁- li ▁čas", "Je-li čas"),
        ("▁je ▁- 5", "je -5"),
        ("▁ano ▁- ▁řekl : ▁ne", "ano – řekl: ne"),
    ],
)
def test_signs_are_assembled_as_czech_writes_them(tokens, expected):
    steps = [DecoderStep(token, index, 1, 0.0, np.zeros(4)) for index, token in enumerate(tokens.split())]
    assert Hypothesis(tuple(assemble_words(steps, len(steps)))).text == expected
