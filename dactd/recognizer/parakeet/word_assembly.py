"""Joins the decoder's subword tokens into words, with their times and punctuation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from dactd.audio.pcm import FloatArray
from dactd.recognizer.base import ENCODER_FRAME_SECONDS, PUNCTUATION_MARKS, Word
from dactd.recognizer.parakeet.constants import WORD_START

UNIT_SIGNS = frozenset("%$€£")
DASH = f"{WORD_START}-"
PRONOUNCED_CHARACTER = re.compile(r"[\w%$€£/]")


@dataclass(frozen=True, slots=True)
class DecoderStep:
    token: str  # empty for a blank
    frame_index: int
    duration: int  # frames
    log_probability: float
    punctuation_log_probs: FloatArray  # in the order of MARKS


def _create_punctuation_log_probs() -> FloatArray:
    return np.full(len(PUNCTUATION_MARKS), -np.inf, np.float32)


@dataclass
class _PartialWord:
    start_frame: int
    end_frame: int = 0
    text: str = ""
    punctuation: str = ""
    min_log_probability: float = 0.0
    punctuation_log_probs: FloatArray = field(default_factory=_create_punctuation_log_probs)

    def append_token(self, step: DecoderStep) -> None:
        # Punctuation inside a word, as in 8:30 or je-li, is part of its text.
        self.text += self.punctuation.replace(" –", "-") + step.token.removeprefix(WORD_START)
        self.punctuation, self.end_frame = "", step.frame_index + max(step.duration, 1)
        self.min_log_probability = min(self.min_log_probability, step.log_probability)
        self.punctuation_log_probs = _create_punctuation_log_probs()


def assemble_words(steps: Iterable[DecoderStep], frame_count: int) -> list[Word]:
    words = [_PartialWord(0)]
    for step in steps:
        word = words[-1]
        if not word.punctuation:
            word.punctuation_log_probs = np.maximum(word.punctuation_log_probs, step.punctuation_log_probs)
        if step.token in (*PUNCTUATION_MARKS, ":"):
            word.punctuation += step.token
        elif step.token == DASH:
            word.punctuation += " –"
        elif step.token.startswith(WORD_START) or (step.token in UNIT_SIGNS and word.text[-1:].isalpha()):
            words.append(_PartialWord(step.frame_index))
            words[-1].append_token(step)
        elif step.token.isdigit() and word.punctuation.endswith(" –") and not word.text[-1:].isdigit():
            word.punctuation = word.punctuation.removesuffix(" –")
            words.append(_PartialWord(step.frame_index, text="-"))  # a negative number
            words[-1].append_token(step)
        elif step.token:
            word.append_token(step)
    words = [word for word in words if PRONOUNCED_CHARACTER.search(word.text)]
    return [
        Word(
            word.text,
            word.start_frame * ENCODER_FRAME_SECONDS,
            min(word.end_frame, next_start_frame) * ENCODER_FRAME_SECONDS,
            float(np.exp(word.min_log_probability)),
            word.punctuation,
            tuple(word.punctuation_log_probs.tolist()),
        )
        for word, next_start_frame in zip(words, [*(word.start_frame for word in words[1:]), frame_count], strict=False)
    ]
