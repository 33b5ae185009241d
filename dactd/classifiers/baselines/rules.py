"""The rule baseline of Král and Cerisara (2014), section 5.3. The rules are written from the paper's text."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from dactd.classifiers.base import Array, Example, LexicalClassifier
from dactd.features.czech import EXACT_MATCH, QUESTION_WORD_PATTERN, ImperativeLexicon
from dactd.features.sentence import Sentence
from dactd.features.syntactic import (
    find_inverted_words,
    get_prague_tag,
    get_root_bin,
    has_unexpressed_subject,
    promote_copulas,
)
from dactd.labels import ACT_LETTERS, ACTS
from dactd.syntax.base import Token
from dactd.utils.filesystem import get_asset_path

TIE_ORDER = "QSYO"
# Much smaller than one vote, and decreasing in TIE_ORDER.
TIE_BREAKERS = np.array([0.01 * (len(ACTS) - TIE_ORDER.index(letter)) for letter in ACT_LETTERS])

# Unlike the GRU's features, the rules need exact spelling and exclude `zač` and `oč`; stored models depend on both.
INTERROGATIVE = re.compile(f"(?!zač|oč){QUESTION_WORD_PATTERN}")
DISCOURSE_MARKERS = frozenset({"a", "ale", "no", "tak", "tedy", "teda", "hele", "prosím", "vás", "tě"})
TAG_QUESTION = re.compile(r"\w (viď|viďte|že|že ano|že jo|že ne|nebo ne)$")
STATEMENT_WORDS = frozenset({
    "ano", "jo", "ne", "já", "to", "chci", "chtěl", "chtěla", "bych", "potřebuji", "potřebuju", "myslím", "mám", "jsem",
    "děkuji", "děkuju", "díky", "dobrý", "dobře", "ahoj", "nashledanou", "shledanou",
})  # fmt: skip


@functools.cache
def _load_imperatives() -> ImperativeLexicon:
    return ImperativeLexicon(get_asset_path("imperatives.tsv").read_text(encoding="utf-8"))


def cast_votes(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield an act letter for each rule that applies."""
    tree = promote_copulas(tokens)
    clause = list(itertools.dropwhile(lambda token: token.form in DISCOURSE_MARKERS, tree))
    if not clause:
        return
    first = clause[0]
    interrogative_candidate = clause[1] if get_prague_tag(first) == "R" and len(clause) > 1 else first
    imperative_flags = [_load_imperatives().match_form(token.form).startswith(EXACT_MATCH) for token in clause]
    verb_first = get_prague_tag(first) == "V" and not imperative_flags[0]
    if INTERROGATIVE.fullmatch(interrogative_candidate.form):
        yield "Q"
    if verb_first:
        yield "Y"
    if verb_first and find_inverted_words(tree):
        yield "Y"
    if TAG_QUESTION.search(" ".join(token.form for token in clause)):
        yield "Y"
    if any(imperative_flags):
        yield "O"
    if imperative_flags[0] or first.form == "ať":
        yield "O"
    if imperative_flags[0] and get_root_bin(clause) == 1 and has_unexpressed_subject(tree):
        yield "O"
    if any(token.form in STATEMENT_WORDS for token in clause[:2]):
        yield "S"


class RulesClassifier(LexicalClassifier):
    name = "rules"
    uses_validation = False

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        """The rules have no parameters."""

    def predict_proba(self, sentence: Sentence) -> Array:
        """Normalized vote counts. A sentence to which no rule applies is a statement."""
        letters = list(cast_votes(sentence.tokens)) or ["S"]
        vote_counts: Array = np.array([letters.count(letter) for letter in ACT_LETTERS]) + TIE_BREAKERS
        return vote_counts / float(vote_counts.sum())

    def to_files(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls()
