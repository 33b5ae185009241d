"""Trains the endpointer on the hypotheses that the streaming segmenter decodes, with an oracle making its decisions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from corpus.recipe.data.stream_labels import OracleEndpointer, ReferenceSentence, align_sentences
from corpus.recipe.data.stream_replay import StreamPlayer
from corpus.recipe.data.stream_synthesis import SyntheticStream, read_treebank_sentences
from corpus.recipe.data.text_corpus import load_labelled_texts, load_short_turn_texts, read_text_lines
from dactd.classifiers.logistic_regression import FeatureGroups, GroupedLogisticRegression
from dactd.features.czech import normalize_spelling
from dactd.features.fusion import PARAKEET_GROUPS
from dactd.features.gru_encoder import GruTextEncoder
from dactd.features.typed_text import split_words
from dactd.segmenter.endpointer import (
    BOUNDARY_MODEL,
    ENDPOINT_MODEL,
    SPEECH_MODEL,
    DecisionPolicy,
    LinearEndpointer,
    extract_features,
)
from dactd.segmenter.features import FeatureInput, hash_ending, hash_junction, is_question_clause
from dactd.segmenter.segment import RecognizedSegment
from dactd.segmenter.splitting import split_sentences

L2_COEFFICIENTS = {
    SPEECH_MODEL: {"words": 30.0, "encoder": 300.0},
    ENDPOINT_MODEL: {"words": 1.0, "decoder": 3.0, "encoder": 2000.0, "trailing": 5.0, "lexical": 1.0},
    BOUNDARY_MODEL: {
        "words": 1.0,
        "prosody": 3.0,
        "decoder": 3.0,
        "encoder": 3000.0,
        "intonation": 3000.0,
        "context": 5.0,
        "lexical": 1.0,
    },
}
# Tuned on one third of the training scenes, with the models fitted to the rest, and on synthesized hesitations.
POLICY = DecisionPolicy(
    timeouts=((-2.5, -1.0, 0.0, 1.0, 2.0), (1.2, 1.0, 0.65, 0.18, 0.08)), thresholds=((0.2, 1.0), (0.3, 0.0))
)
BOUNDARY_WEIGHT, NON_BOUNDARY_WEIGHT = 0.35, 0.5  # over-segmentation costs more than a missed boundary
FESTIVAL_BOUNDARY_FACTOR = 4  # the short turns are in these streams, and they are few
TEXT_SOURCES = ("tatoeba", "common_voice", "capek_plays")
TEXT_L2, SHORT_TURN_TEXT_COUNT = 1.0, 2000
OTHER_RECOGNIZER_WEIGHT = 0.2  # of a copy without Parakeet's feature groups


@dataclass(frozen=True)
class EndpointExample:
    model_name: str
    scene: str
    features: FeatureGroups
    label: bool
    weight: float = 1.0


class _ExampleCollector(OracleEndpointer):
    def __init__(
        self, player: StreamPlayer, scene: str, sentences: list[ReferenceSentence], text_encoder: GruTextEncoder
    ) -> None:
        super().__init__(player, sentences)
        self._scene, self._text_encoder = scene, text_encoder
        self._seen: set[tuple[str, float, float]] = set()
        self.examples: list[EndpointExample] = []

    def _add_example(self, model_name: str, source: FeatureInput, index: int, label: bool, weight: float) -> None:
        segment = source.segment
        key = (
            model_name,
            round(segment.offset + source.words[index].start, 2),
            round(segment.offset + segment.duration, 2),
        )
        if key not in self._seen:
            self._seen.add(key)
            features = extract_features(source, index, model_name, L2_COEFFICIENTS[model_name])
            self.examples.append(EndpointExample(model_name, self._scene, features, label, weight))

    def is_speech(self, segment: RecognizedSegment) -> bool:
        # Losing a sentence is worse than taking a noise for one.
        label = bool(self._sentences)
        self._add_example(SPEECH_MODEL, FeatureInput(segment, self._text_encoder), 0, label, 1 + label)
        return True

    def observe_labels(self, segment: RecognizedSegment, is_boundary: np.ndarray, is_complete: bool) -> None:
        words, source = segment.hypothesis.words, FeatureInput(segment, self._text_encoder)
        boundary_weight = BOUNDARY_WEIGHT * (FESTIVAL_BOUNDARY_FACTOR if self._scene == "festival" else 1)
        for index, label in enumerate(is_boundary.tolist()):
            right_context = segment.duration - words[index + 1].start
            # A junction is seen again in every pass, and soon stops changing.
            if right_context < 1.6 or label or self._rng.random() < 0.2:
                self._add_example(
                    BOUNDARY_MODEL, source, index, label, boundary_weight if label else NON_BOUNDARY_WEIGHT
                )
            if label:
                return
        pause = self.get_pause_seconds(segment)
        if pause or segment.duration - words[-1].end > 0.3:
            self._add_example(ENDPOINT_MODEL, source, len(words) - 1, is_complete, 1 if pause > 0.07 else 0.3)


def collect_examples(
    player: StreamPlayer, stream: SyntheticStream, text_encoder: GruTextEncoder
) -> list[EndpointExample]:
    utterances = player.recognize_utterances()
    if not (sentences := align_sentences(stream, utterances)) and stream.clips:
        return []
    oracle = _ExampleCollector(player, stream.scene, sentences, text_encoder)
    list(player.run_segmenter(oracle))
    for utterance in utterances:  # with the long right context that files have
        split_sentences(utterance, oracle, math.inf, is_final=True)
    return oracle.examples


def _read_running_text(data_directory: Path, rng: Generator) -> list[str]:
    lines = [line for name in TEXT_SOURCES for line in read_text_lines(data_directory, name)]
    lines += [text.text for text in load_labelled_texts(data_directory)[0] if text.source == "written"]
    lines += 3 * read_treebank_sentences(data_directory)
    # Written text has few answers that stand alone before a question.
    one_word, few_words, others = load_short_turn_texts(data_directory)
    questions = [text for text in others if text.endswith("?")]
    for _ in range(SHORT_TURN_TEXT_COUNT):
        lines += [texts[rng.integers(len(texts))] for texts in (one_word, questions, few_words, questions)]
    return lines


def _generate_text_examples(data_directory: Path) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Sentence ends against commas, and against some other positions, in running text."""
    rng = np.random.default_rng(0)
    sentences = [
        words for words in map(split_words, _read_running_text(data_directory, rng)) if words and words[-1].mark
    ]
    for words, next_words in itertools.pairwise(sentences):
        joined = [*words, *next_words]
        forms = [normalize_spelling(word.word.lower()) for word in joined]
        for count, word in enumerate(words, 1):
            is_end = count == len(words)
            if is_end or word.mark == "," or (not word.mark and rng.random() < 0.15):
                right_forms = forms[count : None if is_end else len(words)][: rng.integers(1, 4)]
                features = hash_junction(forms[:count], right_forms, is_question_clause(joined[count:]))
                yield BOUNDARY_MODEL, features, is_end
                yield ENDPOINT_MODEL, hash_ending(forms[:count]), is_end


def _fit_binary(
    rows: Sequence[FeatureGroups], labels: Sequence[bool], weights: Sequence[float], l2: dict[str, float]
) -> GroupedLogisticRegression:
    return GroupedLogisticRegression(2).fit_residual(
        rows, np.eye(2, dtype=bool)[np.array(labels, int)], np.array(weights), l2
    )


def train_text_models(data_directory: Path) -> dict[str, GroupedLogisticRegression]:
    examples, models = list(_generate_text_examples(data_directory)), {}
    for model_name in (ENDPOINT_MODEL, BOUNDARY_MODEL):
        rows, labels = zip(
            *(({"lexical": row}, label) for name, row, label in examples if name == model_name), strict=True
        )
        models[model_name] = _fit_binary(rows, labels, np.ones(len(rows)), {"lexical": TEXT_L2})
    return models


def train_model(
    model_name: str, examples: Sequence[EndpointExample], text_model: GroupedLogisticRegression | None
) -> GroupedLogisticRegression:
    """`text_model`'s log-odds are one feature. The result holds its weights, scaled by that feature's."""
    if text_model:
        examples = [
            replace(
                example,
                features={**example.features, "lexical": np.array([text_model.predict_log_odds(example.features)])},
            )
            for example in examples
        ]
        dropped = {*PARAKEET_GROUPS, "intonation"}
        examples += [
            replace(
                example,
                features={group: values for group, values in example.features.items() if group not in dropped},
                weight=example.weight * OTHER_RECOGNIZER_WEIGHT,
            )
            for example in examples
        ]
    columns = zip(*((example.features, example.label, example.weight) for example in examples), strict=True)
    model = _fit_binary(*columns, L2_COEFFICIENTS[model_name])
    if not text_model:
        return model
    slopes, biases = model.weights["lexical"]
    lexical_weights = text_model.weights["lexical"] * (slopes[1] - slopes[0])
    lexical_weights[-1] += biases
    return GroupedLogisticRegression(2, {**model.weights, "lexical": lexical_weights})


def train_endpointer(
    examples: Sequence[EndpointExample],
    text_models: dict[str, GroupedLogisticRegression],
    text_encoder: GruTextEncoder,
) -> LinearEndpointer:
    models = {
        name: train_model(
            name,
            [example for example in examples if example.model_name == name],
            text_models.get(name),
        )
        for name in L2_COEFFICIENTS
    }
    return LinearEndpointer(text_encoder, models, POLICY)
