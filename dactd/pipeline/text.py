"""Classifies a typed line, which may hold several sentences, in bounded time."""

import bisect
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from dactd.classifiers.base import Classifier
from dactd.events import DialogueAct, SentenceAct
from dactd.features.sentence import MAX_SENTENCE_WORDS, build_text_sentence
from dactd.features.typed_text import TypedSentence, split_sentences
from dactd.pipeline.acts import build_act
from dactd.syntax.base import Parser

MAX_LINE_WORDS = 1000  # that are parsed and classified


def _get_max_word_count(sentences: Sequence[TypedSentence]) -> int:
    """The highest limit for each sentence that keeps the line within MAX_LINE_WORDS."""
    return bisect.bisect_right(
        range(1, MAX_SENTENCE_WORDS + 1),
        MAX_LINE_WORDS,
        key=lambda limit: sum(min(len(sentence.words), limit) for sentence in sentences),
    )


def classify_line(line: str, parser: Parser, classifier: Classifier) -> DialogueAct:
    """The line takes the labels of its last question or order, or else those of its longest statement."""
    sentences = list(split_sentences(line))
    max_word_count = _get_max_word_count(sentences)
    acts = [
        build_act(classifier.predict(build_text_sentence(sentence.words, parser, max_word_count)), sentence.text)
        for sentence in sentences
    ]
    requests = [act for act in acts if act.act != "statement"]
    deciding = requests[-1] if requests else max(acts, key=lambda act: len(act.text))
    parts = [SentenceAct(act.text, act.act, act.function, act.confidence) for act in acts] if len(acts) > 1 else []
    return replace(deciding, text=unicodedata.normalize("NFC", line.strip()), sentences=parts)
