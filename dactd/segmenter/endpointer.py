"""The trained endpointer: whether a segment is speech, whether its sentence is complete, and where others begin."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from dactd.audio.pcm import FloatArray
from dactd.classifiers.base import Array, pack_arrays, unpack_arrays
from dactd.classifiers.logistic_regression import GroupedLogisticRegression
from dactd.classifiers.serialization import TrainingMetadata, load_archive, write_archive
from dactd.errors import DactdError
from dactd.features.gru_encoder import GruTextEncoder, load_text_encoder
from dactd.segmenter.features import BOUNDARY_GROUPS, ENDPOINT_GROUPS, MAX_LOG_ODDS, SPEECH_GROUPS, FeatureInput
from dactd.segmenter.segment import RecognizedSegment

# Strings of the stored format.
MODEL_NAME = "judge"
SPEECH_MODEL, ENDPOINT_MODEL, BOUNDARY_MODEL, POLICY = "speech.npz", "over.npz", "boundary.npz", "policy.npz"
FEATURE_GROUPS = {SPEECH_MODEL: SPEECH_GROUPS, ENDPOINT_MODEL: ENDPOINT_GROUPS, BOUNDARY_MODEL: BOUNDARY_GROUPS}
NO_WORDS_TIMEOUT_SECONDS = 0.48
FILLER_PATTERN = re.compile("[eé]+h*m*", re.IGNORECASE)  # a filled pause announces more words
BACKGROUND_DB = 15  # words this far below their neighbours are another, more distant speaker's
BACKGROUND_WORD_COUNT, MIN_BACKGROUND_SECONDS = 3, 0.45


@dataclass(frozen=True)
class EndpointPrediction:
    boundary_log_odds: FloatArray  # for each word but the last, that a new sentence follows it
    boundary_thresholds: FloatArray  # the log-odds at which that is published without waiting for more audio
    timeout: float  # the seconds of pause after the last word that end the sentence


class Endpointer(Protocol):
    def is_speech(self, segment: RecognizedSegment) -> bool: ...

    def predict(self, segment: RecognizedSegment) -> EndpointPrediction: ...


@dataclass(frozen=True)
class DecisionPolicy:
    """Two piecewise linear curves, as rows of x and y. The defaults hold for a model that stores none."""

    timeouts: ArrayLike = ((-2.5, -1.2, 0.0, 1.2, 2.2), (1.5, 1.0, 0.48, 0.4, 0.1))  # by log-odds
    thresholds: ArrayLike = ((0.2, 1.0), (3.0, 0.0))  # by seconds of right context

    def to_bytes(self) -> bytes:
        return pack_arrays({"timeouts": np.array(self.timeouts), "thresholds": np.array(self.thresholds)})


def extract_features(source: FeatureInput, index: int, model_name: str, group_names: Iterable[str]) -> dict[str, Array]:
    groups = FEATURE_GROUPS[model_name]
    return {name: values for name in group_names if (values := groups[name](source, index)) is not None}


def _is_level_step(segment: RecognizedSegment, index: int) -> bool:
    words = segment.hypothesis.words
    sides = words[: index + 1][-BACKGROUND_WORD_COUNT:], words[index + 1 :][:BACKGROUND_WORD_COUNT]
    left, right = (segment.get_peak_level(side[0].start + 0.04, side[-1].end - 0.08) for side in sides)
    quieter_side = sides[left > right]
    # Words that the decoder emitted ahead of their sound are quiet too, but take less time.
    is_long = len(quieter_side) > 1 and quieter_side[-1].end - quieter_side[0].start > MIN_BACKGROUND_SECONDS
    return abs(left - right) > BACKGROUND_DB and is_long


@dataclass(frozen=True)
class LinearEndpointer:
    text_encoder: GruTextEncoder
    models: Mapping[str, GroupedLogisticRegression]  # by the keys of FEATURE_GROUPS
    policy: DecisionPolicy

    def compute_log_odds(self, model_name: str, source: FeatureInput, index: int) -> float:
        model = self.models[model_name]
        return model.predict_log_odds(extract_features(source, index, model_name, model.weights))

    def is_speech(self, segment: RecognizedSegment) -> bool:
        if segment.hypothesis.hidden_states is None:  # then nothing here knows more than the recognizer
            return True
        return self.compute_log_odds(SPEECH_MODEL, FeatureInput(segment, self.text_encoder), 0) > 0

    def _compute_end_log_odds(self, model_name: str, source: FeatureInput, index: int) -> float:
        is_filler = FILLER_PATTERN.fullmatch(source.words[index].word)
        return -MAX_LOG_ODDS if is_filler else self.compute_log_odds(model_name, source, index)

    def predict(self, segment: RecognizedSegment) -> EndpointPrediction:
        words, source = segment.hypothesis.words, FeatureInput(segment, self.text_encoder)
        boundary_log_odds = [
            np.inf if _is_level_step(segment, index) else self._compute_end_log_odds(BOUNDARY_MODEL, source, index)
            for index in range(len(words) - 1)
        ]
        thresholds = np.interp(
            [segment.duration - word.start for word in words[1:]], *np.asarray(self.policy.thresholds)
        )
        timeout = NO_WORDS_TIMEOUT_SECONDS
        if words:
            timeout = np.interp(
                self._compute_end_log_odds(ENDPOINT_MODEL, source, len(words) - 1), *np.asarray(self.policy.timeouts)
            )
        return EndpointPrediction(np.array(boundary_log_odds, np.float32), thresholds, float(timeout))


def _build_endpointer(model_name: str, files: Mapping[str, bytes]) -> LinearEndpointer:
    if model_name != MODEL_NAME:
        raise DactdError(f"It is a '{model_name}' model, not an endpointer. Correct `model` under [segmenter].")
    models = {name: GroupedLogisticRegression.from_bytes(2, files[name]) for name in FEATURE_GROUPS}
    for name, model in models.items():
        model.check_feature_groups(FEATURE_GROUPS[name])
    policy = DecisionPolicy(**unpack_arrays(files[POLICY])) if POLICY in files else DecisionPolicy()
    return LinearEndpointer(load_text_encoder(files), models, policy)


def load_endpointer(path: Path) -> tuple[LinearEndpointer, TrainingMetadata]:
    return load_archive(path, _build_endpointer)


def save_endpointer(path: Path, endpointer: LinearEndpointer, metadata: TrainingMetadata) -> None:
    models = {name: model.to_bytes() for name, model in endpointer.models.items()}
    write_archive(
        path, MODEL_NAME, metadata, endpointer.text_encoder.files | models | {POLICY: endpointer.policy.to_bytes()}
    )
