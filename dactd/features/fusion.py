"""Feature extraction for the fusion classifier. Increment `serialization.FEATURES` when any value changes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dactd.audio.pcm import FloatArray
from dactd.features.czech import normalize_spelling
from dactd.features.gru_encoder import hash_feature
from dactd.features.prosody import STEP_SECONDS, ProsodyContours, compute_segment_means, to_semitones
from dactd.recognizer.base import ENCODER_FRAME_SECONDS, Word

type Array = NDArray[Any]

HASH_BUCKET_COUNT = 2**15
PARAKEET_GROUPS = frozenset({"decoder", "encoder"})  # feature groups that other recognizers lack
POSITION_COUNT = 4
FINAL_SECONDS, FINAL_SEGMENT_COUNT = 0.6, 8
INTONATION_LAYER, SEMANTIC_LAYER, PUNCTUATION_LAYER = range(3)  # layer indices in `Sentence.hidden_states`
FINAL_FRAME_COUNT = 6
MAX_LOG_ODDS = 8.0
# Hashed into the weight indices of stored models.
START_TOKEN, END_TOKEN = "^", "$"


def floor_log_probabilities(log_probabilities: Array) -> Array:
    """The values with a floor of log(0.003), so that other groups can override them, then the values clipped at -15."""
    return np.concatenate([np.log(np.exp(log_probabilities) + 0.003), log_probabilities.clip(min=-15)])


def average_log_probabilities(first: Array, second: Array) -> Array:
    """The normalized geometric mean of two distributions."""
    mean: Array = (first + second) / 2
    return mean - float(np.logaddexp.reduce(mean))


def hash_word_ngrams(forms: Sequence[str]) -> Array:
    """The hash buckets of unigrams, bigrams, and words with their quarter of the sentence."""
    words = [START_TOKEN, *map(normalize_spelling, forms), END_TOKEN]
    features = [
        *words,
        *(f"{first} {second}" for first, second in itertools.pairwise(words)),
        *(f"{word}@{index * POSITION_COUNT // len(forms)}" for index, word in enumerate(words[1:-1])),
    ]
    return np.unique([hash_feature(feature, HASH_BUCKET_COUNT) for feature in features])


def get_typed_punctuation(words: Sequence[Word]) -> str:
    """The punctuation that ends a typed sentence, or ""."""
    punctuation = words[-1].mark if words and words[-1].punctuation_log_probs is None else ""
    return next((character for character in "?!." if character in punctuation), "")


def compute_question_log_odds(word: Word) -> float:
    """The decoder's log-odds for a question mark, given that the sentence ends after this word."""
    assert word.punctuation_log_probs
    period, question, exclamation, _ = word.punctuation_log_probs
    return float(np.clip(question - np.logaddexp(period, exclamation), -MAX_LOG_ODDS, MAX_LOG_ODDS))


def extract_decoder_features(words: Sequence[Word]) -> Array:
    assert words[-1].punctuation_log_probs
    period, _, exclamation, _ = words[-1].punctuation_log_probs
    log_odds = compute_question_log_odds(words[-1])
    return np.array(
        [
            log_odds,
            np.tanh(log_odds / 2),
            np.clip(exclamation - period, -MAX_LOG_ODDS, MAX_LOG_ODDS),
            any("?" in word.mark for word in words[:-1]),
            np.mean([word.confidence for word in words]),
        ]
    )


def _compute_final_means(contour: FloatArray) -> FloatArray:
    return compute_segment_means(contour[-round(FINAL_SECONDS / STEP_SECONDS) :], FINAL_SEGMENT_COUNT)


def extract_contour_features(prosody: ProsodyContours) -> Array:
    """The paper's 40 values and a finer final contour, relative to the sentence's median F0 and peak energy."""
    f0 = to_semitones(prosody.f0, median).clip(-12, 12) if (median := prosody.median_f0) else prosody.f0
    energy = (prosody.energy - prosody.energy.max()).clip(min=-30) / 4
    final_f0 = _compute_final_means(f0)
    shape = [final_f0.max(), final_f0[-1] - final_f0.min(), final_f0.max() - final_f0[-1], f0.std(), np.log(len(f0))]
    return np.concatenate(
        [compute_segment_means(f0), compute_segment_means(energy), final_f0, _compute_final_means(energy), shape]
    )


def extract_speaker_features(prosody: ProsodyContours) -> Array:
    """The median, initial and final F0, in semitones relative to the speaker's F0."""
    assert prosody.speaker_f0
    f0 = to_semitones(prosody.f0, prosody.speaker_f0).clip(-12, 12)
    return np.array([np.median(f0), compute_segment_means(f0, 4)[0], _compute_final_means(f0)[-2:].mean()])


def get_last_frame_index(states: FloatArray, word: Word) -> int:
    return min(max(round(word.end / ENCODER_FRAME_SECONDS), 1), len(states)) - 1


def pool_hidden_states(states: FloatArray, words: Sequence[Word]) -> Array:
    last = get_last_frame_index(states, words[-1])
    first = min(int(words[0].start / ENCODER_FRAME_SECONDS), last)
    pools = (
        states[max(first, last - FINAL_FRAME_COUNT) : last + 2, INTONATION_LAYER],
        states[first : last + 1, SEMANTIC_LAYER],
        states[last : last + FINAL_FRAME_COUNT, PUNCTUATION_LAYER],
    )
    return np.concatenate([pool.mean(axis=0, dtype=np.float32) for pool in pools])
