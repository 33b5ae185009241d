"""Strings that stored models contain, as literals: changing one silently changes those models' outputs."""

import zlib

from dactd.classifiers.crf import SyntaxCRF
from dactd.classifiers.fusion import ACT_L2, FUNCTION_L2
from dactd.features.czech import ImperativeLexicon
from dactd.features.fusion import hash_word_ngrams
from dactd.features.gru_encoder import SubwordHasher
from tests.classifiers.stored_inputs import COPULA, make_text_sentence


def hash_strings(strings, bucket_count):
    return [zlib.crc32(string.encode()) % bucket_count for string in strings]


def test_fusion_feature_group_names():
    assert " ".join(ACT_L2) == (
        "reader reader_heard reader_early summary words syntax typed? typed. typed! decoder prosody speaker encoder"
    )
    assert " ".join(FUNCTION_L2) == "reader_function summary words act"


def test_gru_subword_feature_strings():
    hasher = SubwordHasher(ImperativeLexicon("infinitive\tsingular\tplural\nzavřít\tzavři\tzavřete"))
    question_word, imperative = hasher([["kdy", "zavřeme"]], True)
    prefixes = ["start 2 za", "start 3 zav", "start 4 zavr", "start 6 zavrem"]
    suffixes = ["end 1 e", "end 2 me", "end 3 eme", "end 4 reme", "end 5 vreme"]
    expected = ["imperative spelled together", "word zavreme", *prefixes, *suffixes, "opens False True"]
    assert imperative == hash_strings(expected, 2**16)
    assert [*question_word[:2], question_word[-1]] == hash_strings(["asks", "word kdi", "opens True True"], 2**16)


def test_ngram_feature_strings():
    expected = ["^", "kdi", "0", "$", "^ kdi", "kdi 0", "0 $", "kdi@0", "0@2"]
    assert hash_word_ngrams(["kdy", "42"]).tolist() == sorted(hash_strings(expected, 2**15))


def test_crf_attribute_strings():
    start, copula, *_ = SyntaxCRF()._extract_attributes(make_text_sentence(COPULA))
    assert start == ["start"]
    assert " ".join(copula) == (
        "form=je lemma=je tag=V pronoun_or_adverb_first=False verb_first=True "
        "relation=root root_position=1 unexpressed_subject=False inverted_subject=True"
    )
