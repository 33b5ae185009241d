"""Small sentences and corpora for the models' tests."""

import numpy as np

from dactd.classifiers.base import Example
from dactd.features.prosody import ProsodyContours
from dactd.features.sentence import Sentence
from dactd.features.typed_text import split_words
from dactd.labels import ACT_LETTERS
from dactd.syntax.base import Token

FIRST_WORDS = {"S": "dnes", "O": "zavři", "Y": "chceš", "Q": "kdy"}
FILLERS = ("vlak", "okno", "lístek", "domů", "tam", "ráno", "rychlík")


def make_glide(semitone_change: float, seed: int = 0) -> ProsodyContours:
    """One second of prosody whose F0 changes linearly by `semitone_change`."""
    rng = np.random.default_rng(seed)
    f0 = 150 * 2 ** ((np.linspace(0, semitone_change, 100) + rng.normal(0, 0.3, 100)) / 12)
    return ProsodyContours(f0.astype(np.float32), rng.normal(-20, 1, 100).astype(np.float32), np.ones(100, bool), 0)


def make_sentence(text: str, prosody: ProsodyContours | None = None) -> Sentence:
    """A sentence of nouns that all depend on the first."""
    tokens = (
        Token(form, form, "NN", min(index, 1), "dep" if index else "root") for index, form in enumerate(text.split())
    )
    return Sentence(split_words(text), tuple(tokens), prosody)


def make_example(
    letters: str, text: str, prosody: ProsodyContours | None = None, dialogue: str = "", speaker: str = ""
) -> Example:
    return Example(
        make_sentence(text, prosody), tuple(ACT_LETTERS[letter] for letter in letters), (), dialogue, speaker
    )


def make_separable_corpus(size: int, seed: int = 0) -> list[Example]:
    """The first word and the F0 contour each determine the act."""
    rng, f0_changes = np.random.default_rng(seed), {"S": -3, "O": -9, "Y": 9, "Q": 3}
    return [
        make_example(
            letter,
            " ".join([FIRST_WORDS[letter], *rng.choice(FILLERS, 2)]),
            make_glide(f0_changes[letter], size * seed + index),
        )
        for index, letter in enumerate(rng.permutation(list("SOYQ" * (size // 4))))
    ]


def parse_tokens(annotation: str) -> tuple[Token, ...]:
    """Each word of `annotation` is form/tag/head/relation."""
    fields = (word.split("/") for word in annotation.split())
    return tuple(Token(form, form.lower(), tag, int(head), relation) for form, tag, head, relation in fields)
