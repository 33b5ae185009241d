"""The features of Král and Cerisara (2014), section 3.1, read from a Universal Dependencies tree."""

from collections.abc import Sequence
from dataclasses import replace

from dactd.syntax.base import Token

# These names and their values form the CRF attributes of stored models.
BASELINE_FEATURES = ("form", "lemma", "tag", "pronoun_or_adverb_first", "verb_first")
SYNTACTIC_FEATURES = ("relation", "root_position", "unexpressed_subject", "inverted_subject")
ALL_FEATURES = BASELINE_FEATURES + SYNTACTIC_FEATURES

ROOT_BIN_COUNT = 10
SUBJECT_RELATIONS = ("nsubj", "csubj")
# Clause-level dependents are reattached to the copula; a predicate keeps its own modifiers.
CLAUSE_RELATIONS = (
    *SUBJECT_RELATIONS,
    "aux",
    "mark",
    "obl",
    "advcl",
    "expl",
    "cc",
    "discourse",
    "vocative",
    "parataxis",
)


def get_prague_tag(token: Token) -> str:
    return token.xpos[:1]


def promote_copulas(tokens: Sequence[Token]) -> list[Token]:
    """Prague trees attach a nominal predicate (`pnom`) to its copula; Universal Dependencies do the reverse."""
    tree = list(tokens)
    for token_id, token in enumerate(tokens, 1):
        if token.relation != "cop" or tree[token_id - 1].head != token.head or not token.head:
            continue
        predicate = tree[token.head - 1]
        if predicate.relation == "pnom":
            continue
        tree = [
            replace(other, head=token_id) if other.head == token.head and other.relation in CLAUSE_RELATIONS else other
            for other in tree
        ]
        tree[token_id - 1] = replace(token, head=predicate.head, relation=predicate.relation)
        tree[token.head - 1] = replace(predicate, head=token_id, relation="pnom")
    return tree


def get_root_bin(tree: Sequence[Token]) -> int:
    """The root's position bin, from 1 to 10. The first word is in bin 1, the middle one in 5 and the last in 10."""
    root_index = next((index for index, token in enumerate(tree) if token.head == 0), 0)
    return 1 + root_index * (ROOT_BIN_COUNT - 1) // max(len(tree) - 1, 1)


def has_unexpressed_subject(tree: Sequence[Token]) -> bool:
    """Whether the first verb lacks a subject. An auxiliary shares the subject of its main verb."""
    for token_id, token in enumerate(tree, 1):
        if get_prague_tag(token) == "V":
            verb = token.head if token.relation == "aux" else token_id
            return not any(other.head == verb and other.relation in SUBJECT_RELATIONS for other in tree)
    return False


def find_inverted_words(tree: Sequence[Token]) -> set[int]:
    """The 1-based indices of each subject that follows its verb, and of that verb."""
    return {
        member
        for token_id, token in enumerate(tree, 1)
        if token.relation in SUBJECT_RELATIONS
        and 0 < token.head < token_id
        and get_prague_tag(tree[token.head - 1]) == "V"
        for member in (token_id, token.head)
    }


def extract_word_features(tokens: Sequence[Token]) -> list[dict[str, object]]:
    """ALL_FEATURES for each word."""
    if not tokens:
        return []
    tree = promote_copulas(tokens)
    inverted = find_inverted_words(tree)
    sentence_features = {
        "pronoun_or_adverb_first": get_prague_tag(tree[0]) in ("P", "D"),
        "verb_first": get_prague_tag(tree[0]) == "V",
        "root_position": get_root_bin(tree),
        "unexpressed_subject": has_unexpressed_subject(tree),
    }
    return [
        {
            "form": token.form,
            "lemma": token.lemma,
            "tag": get_prague_tag(token),
            "relation": token.relation,
            "inverted_subject": token_id in inverted,
            **sentence_features,
        }
        for token_id, token in enumerate(tree, 1)
    ]
