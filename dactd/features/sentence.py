"""The inputs of a classifier for one sentence. The service, `label` and training build it with the same code."""

from dataclasses import dataclass, replace

from dactd.audio.pcm import FloatArray
from dactd.features.prosody import ProsodyContours, SpeakerF0Tracker, measure_prosody
from dactd.features.typed_text import split_words
from dactd.recognizer.base import Hypothesis, Word
from dactd.syntax.base import Parser, Token

MAX_SENTENCE_WORDS = 64  # of typed text
MAX_UTTERANCE_SECONDS = 120  # of a recording that is taken as one sentence


@dataclass(frozen=True)
class Sentence:
    words: tuple[Word, ...]
    tokens: tuple[Token, ...]  # one for each word
    prosody: ProsodyContours | None = None
    hidden_states: FloatArray | None = None  # as in Hypothesis
    is_complete: bool = True  # false while the speaker is still in the middle of it

    @property
    def forms(self) -> list[str]:
        return [token.form for token in self.tokens]


def _parse_words(words: tuple[Word, ...], parser: Parser) -> tuple[Token, ...]:
    return parser.parse([word.word.lower() for word in words]) if words else ()


def build_text_sentence(words: tuple[Word, ...], parser: Parser, max_word_count: int = MAX_SENTENCE_WORDS) -> Sentence:
    """Drops the middle of a longer sentence: its two ends mark the act, and parsing takes quadratic time."""
    if len(words) > max_word_count:
        tail_count = max(max_word_count // 4, 1)
        words = words[: max_word_count - tail_count] + words[-tail_count:]
    return Sentence(words, _parse_words(words, parser))


def parse_text_sentence(line: str, parser: Parser) -> Sentence:
    return build_text_sentence(split_words(line), parser)


def build_audio_sentence(hypothesis: Hypothesis, samples: FloatArray, parser: Parser) -> Sentence:
    return Sentence(
        hypothesis.words, _parse_words(hypothesis.words, parser), measure_prosody(samples), hypothesis.hidden_states
    )


def add_speaker_f0(sentence: Sentence, speaker: SpeakerF0Tracker, start: float = 0, end: float = 0) -> Sentence:
    """Relates the sentence from `start` to `end` to the speaker's F0 so far. A complete one updates `speaker`."""
    if sentence.prosody is None:
        return sentence
    speaker.advance_time(start, end)
    prosody = replace(sentence.prosody, speaker_f0=speaker.estimate_speaker_f0(sentence.prosody))
    if sentence.is_complete:
        speaker.add_sentence(prosody)
    return replace(sentence, prosody=prosody)
