from dactd.features.syntactic import extract_word_features
from dactd.settings import resolve_model_path
from dactd.syntax.base import Token
from dactd.syntax.udpipe import UDPipeParser


def extract_features(*rows):
    return extract_word_features([Token(form, form, tag, head, relation) for form, tag, head, relation in rows])


def get_column(features, name):
    return [word[name] for word in features]


def test_a_copula_is_the_root_and_takes_the_subject():
    features = extract_features(("je", "VB", 3, "cop"), ("vlak", "NN", 3, "nsubj"), ("plný", "AA", 0, "root"))
    assert get_column(features, "relation") == ["root", "nsubj", "pnom"]
    assert get_column(features, "inverted_subject") == [True, True, False]
    assert (features[0]["verb_first"], features[0]["root_position"], features[0]["unexpressed_subject"]) == (
        True,
        1,
        False,
    )


def test_tag_is_the_first_letter_of_the_prague_tag():
    features = extract_features(("který", "P4", 2, "det"), ("vlak", "NN", 3, "nsubj"), ("jede", "VB", 0, "root"))
    assert get_column(features, "tag") == ["P", "N", "V"]
    assert (features[0]["pronoun_or_adverb_first"], features[0]["root_position"]) == (True, 10)
    assert not any(get_column(features, "inverted_subject"))


def test_an_auxiliary_shares_its_verbs_subject():
    verb = [("budu", "VB", 2, "aux"), ("čekat", "Vf", 0, "root")]
    assert extract_features(*verb)[0]["unexpressed_subject"]
    assert not extract_features(*verb, ("já", "PP", 2, "nsubj"))[0]["unexpressed_subject"]


def test_shipped_parser_tags_unpunctuated_lower_case_words():
    features = extract_word_features(UDPipeParser(resolve_model_path("czech")).parse(["který", "vlak", "je", "rychlý"]))
    assert get_column(features, "tag") == ["P", "N", "V", "A"]
    assert features[2]["lemma"] == "být"
