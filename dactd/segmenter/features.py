"""The endpointer's feature groups. Stored models name them, so a group's definition never changes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dactd.audio.pcm import FRAME_SECONDS, FloatArray
from dactd.classifiers.base import Array
from dactd.features.czech import normalize_spelling
from dactd.features.fusion import (
    HASH_BUCKET_COUNT,
    INTONATION_LAYER,
    PUNCTUATION_LAYER,
    SEMANTIC_LAYER,
    extract_contour_features,
    get_last_frame_index,
)
from dactd.features.gru_encoder import GruOutputs, GruTextEncoder, hash_feature
from dactd.features.prosody import measure_prosody
from dactd.recognizer.base import ENCODER_FRAME_SECONDS, Word
from dactd.segmenter.segment import RecognizedSegment

MAX_LOG_ODDS = 12.0
PAUSE_KNOTS = (0, 0.06, 0.14, 0.3, 0.6, 1.2)  # seconds
RIGHT_CONTEXT_KNOTS = (0.1, 0.3, 0.6, 1.2)
WORD_COUNT_KNOTS = (1, 2, 3, 5, 9, 16)


@dataclass(frozen=True)
class FeatureInput:
    """A segment with at least one word, and the work that its feature groups share."""

    segment: RecognizedSegment
    text_encoder: GruTextEncoder

    @property
    def words(self) -> tuple[Word, ...]:
        return self.segment.hypothesis.words

    @property
    def hidden_states(self) -> FloatArray | None:
        return self.segment.hypothesis.hidden_states

    @cached_property
    def text_outputs(self) -> GruOutputs:
        return self.text_encoder.encode_words(self.words)

    @cached_property
    def forms(self) -> list[str]:
        return [normalize_spelling(word.word.lower()) for word in self.words]

    @cached_property
    def depths(self) -> FloatArray:
        """Each VAD frame's dB below the loudest one."""
        levels = self.segment.levels
        return (levels.max(initial=-100) - levels).clip(max=35)


# The features of the position after a word, by its index. None if the recognizer lacks what they need.
type FeatureGroup = Callable[[FeatureInput, int], Array | None]


def _interpolate_one_hot(value: float, knots: Sequence[float]) -> Array:
    """Lets a linear model learn any piecewise linear function of `value`."""
    position = float(np.interp(value, knots, range(len(knots))))
    weights: Array = (1 - np.abs(np.arange(len(knots)) - position)).clip(min=0)
    return weights


def _expand_log_odds(log_odds: float) -> list[float]:
    return [min(max(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS), math.tanh(log_odds / 3)]


def _get_punctuation(word: Word, last_feature: float) -> Array | None:
    if not word.punctuation_log_probs:
        return None
    log_probs = np.array(word.punctuation_log_probs).clip(min=-MAX_LOG_ODDS)
    final = np.logaddexp.reduce(log_probs[:3])
    return np.array([*log_probs, final, np.exp(final), np.exp(log_probs[3]), word.confidence, last_feature])


def _get_confidences(source: FeatureInput, _: int) -> Array:
    confidences = [word.confidence for word in source.words]
    return np.array([np.mean(confidences), max(confidences), np.log(len(confidences))])


def _pool_word_states(source: FeatureInput, _: int) -> Array | None:
    if (states := source.hidden_states) is None:
        return None
    last_frame = get_last_frame_index(states, source.words[-1])
    first_frame = min(int(source.words[0].start / ENCODER_FRAME_SECONDS), last_frame)
    return states[first_frame : last_frame + 1, :PUNCTUATION_LAYER].mean(axis=0, dtype=np.float32).ravel()


def _get_completeness(source: FeatureInput, index: int) -> Array:
    return np.array([*_expand_log_odds(float(source.text_outputs.complete[0])), np.log(index + 1), index == 0])


def _get_final_punctuation(source: FeatureInput, index: int) -> Array | None:
    word = source.words[index]
    return _get_punctuation(word, min(source.segment.end - word.end, 0.6))


def _pool_final_states(source: FeatureInput, _: int) -> Array | None:
    if (states := source.hidden_states) is None:
        return None
    last_frame = min(round(source.segment.end / ENCODER_FRAME_SECONDS), len(states) - 1)
    return states[max(last_frame - 2, 0) : last_frame + 1].mean(axis=0, dtype=np.float32).ravel()


def _get_trailing_audio(source: FeatureInput, index: int) -> Array:
    """What follows the last word: a pause, or sound without words such as a filler or the background."""
    segment, word = source.segment, source.words[index]
    pause = segment.get_pause_seconds(word.start, segment.duration)
    depth = source.depths[-6:].mean() / 10
    return np.concatenate(
        [
            _interpolate_one_hot(segment.duration - word.end, PAUSE_KNOTS),
            _interpolate_one_hot(pause, PAUSE_KNOTS),
            _interpolate_one_hot(index + 1, WORD_COUNT_KNOTS),
            np.array([segment.is_voice[-1], depth, source.depths[-1] / 10, min(segment.duration - word.start, 1)]),
        ]
    )


def _hash_features(features: Sequence[str]) -> Array:
    return np.unique([hash_feature(feature, HASH_BUCKET_COUNT) for feature in features])


def hash_ending(forms: Sequence[str]) -> Array:
    """`forms` are the words so far, in normalized spelling."""
    previous, last = ["^", *forms][-2:]
    endings = (f"suffix {last[-size:]}" for size in (1, 2, 3))
    return _hash_features(["bias", f"last {last}", f"pair {previous} {last}", f"previous {previous}", *endings])


def is_question_clause(words: Sequence[Word]) -> bool:
    """Whether the first punctuation mark in `words` is a question mark."""
    return "?" in next((word.mark for word in words if word.mark), "")


def hash_junction(left_forms: Sequence[str], right_forms: Sequence[str], precedes_question: bool) -> Array:
    """The words on both sides of a possible boundary, in normalized spelling."""
    first, last, following = left_forms[0], left_forms[-1], right_forms[0]
    length = min(len(left_forms), 4)
    features = [
        f"last {last}",
        f"next {following}",
        f"pair {last} {following}",
        f"first {first}",
        f"opening {first} {length} {precedes_question}",
        f"closing {' '.join(left_forms[-2:])} {precedes_question}",
    ]
    features += ["bias", f"suffix {last[-2:]}", f"next prefix {following[:3]}", f"next suffix {following[-2:]}"]
    if len(right_forms) > 1:
        features += [f"second {right_forms[1]}", f"next pair {following} {right_forms[1]}"]
    return _hash_features(features)


def _get_boundary_score(source: FeatureInput, index: int) -> Array:
    log_odds = float(source.text_outputs.boundaries[index])
    return np.array([*_expand_log_odds(log_odds), index == 0, index == len(source.words) - 2])


def _get_energy_dip(source: FeatureInput, index: int) -> Array:
    word, following = source.words[index : index + 2]
    onset, gap = round(following.start / FRAME_SECONDS), following.start - word.end
    depths = source.depths[max(onset - 25, round(word.start / FRAME_SECONDS)) : onset + 3]
    return np.array([min(gap, 0.8), gap > 0.01, depths.max(initial=0) / 10, (depths > 15).sum() / 10])


def _get_inner_punctuation(source: FeatureInput, index: int) -> Array | None:
    return _get_punctuation(source.words[index], source.words[index + 1].word[0].isupper())


def _get_junction_states(source: FeatureInput, index: int, layer: int = SEMANTIC_LAYER) -> Array | None:
    if (states := source.hidden_states) is None:
        return None
    word, following = source.words[index : index + 2]
    frames = [get_last_frame_index(states, word), min(round(following.start / ENCODER_FRAME_SECONDS), len(states) - 1)]
    return states[frames, layer].astype(np.float32).ravel()


def _get_junction_context(source: FeatureInput, index: int) -> Array:
    segment, (word, following) = source.segment, source.words[index : index + 2]
    pause = segment.get_pause_seconds(word.start + 0.06, following.start + 0.06)
    return np.concatenate(
        [
            _interpolate_one_hot(pause, PAUSE_KNOTS),
            _interpolate_one_hot(segment.duration - following.start, RIGHT_CONTEXT_KNOTS),
            _interpolate_one_hot(index + 1, WORD_COUNT_KNOTS),
            [following.confidence, "?" in word.mark, "," in word.mark, "." in word.mark or "!" in word.mark],
        ]
    )


SPEECH_GROUPS: Mapping[str, FeatureGroup] = {"words": _get_confidences, "encoder": _pool_word_states}
ENDPOINT_GROUPS: Mapping[str, FeatureGroup] = {
    "words": _get_completeness,
    "prosody": lambda source, _: extract_contour_features(measure_prosody(source.segment.samples)),
    "decoder": _get_final_punctuation,
    "encoder": _pool_final_states,
    "trailing": _get_trailing_audio,
    "lexical": lambda source, _: hash_ending(source.forms),
}
BOUNDARY_GROUPS: Mapping[str, FeatureGroup] = {
    "words": _get_boundary_score,
    "prosody": _get_energy_dip,
    "decoder": _get_inner_punctuation,
    "encoder": _get_junction_states,
    "intonation": lambda source, index: _get_junction_states(source, index, INTONATION_LAYER),
    "context": _get_junction_context,
    "lexical": lambda source, index: hash_junction(
        source.forms[: index + 1], source.forms[index + 1 :], is_question_clause(source.words[index + 1 :])
    ),
}
