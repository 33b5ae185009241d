"""The production classifier: a late fusion of whichever text, syntax, prosody and recognizer features are available.

The GRU, MiniLM and the CRF are pretrained on text. Only the fusion layer is fitted to a corpus.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from dactd.classifiers.base import Array, Classifier, Example, Prediction, softmax
from dactd.classifiers.crf import SyntaxCRF
from dactd.classifiers.logistic_regression import FeatureGroups, GroupedLogisticRegression
from dactd.classifiers.serialization import read_archive
from dactd.features import fusion
from dactd.features.gru_encoder import GruTextEncoder, load_text_encoder
from dactd.features.minilm_encoder import MiniLMClassifier
from dactd.features.sentence import Sentence
from dactd.labels import ACTS, FUNCTIONS
from dactd.settings import resolve_model_path

ACTS_FILE, FUNCTIONS_FILE = "acts.npz", "functions.npz"
# Feature group names, which are the array names in those two files.
GRU_ACTS, GRU_AUDIO_ACTS, GRU_PARTIAL_ACTS = "reader", "reader_heard", "reader_early"
GRU_FUNCTIONS, SENTENCE_EMBEDDING, NGRAMS, SYNTAX = "reader_function", "summary", "words", "syntax"
PROSODY, SPEAKER, DECODER, ENCODER, ACT = "prosody", "speaker", "decoder", "encoder", "act"
TYPED_PUNCTUATION = {"?": "typed?", ".": "typed.", "!": "typed!"}

ACT_L2 = {
    GRU_ACTS: 3.0,
    GRU_AUDIO_ACTS: 3.0,
    GRU_PARTIAL_ACTS: 3.0,
    SENTENCE_EMBEDDING: 300.0,
    NGRAMS: 8.0,
    SYNTAX: 10.0,
    **dict.fromkeys(TYPED_PUNCTUATION.values(), 0.1),
    DECODER: 1.0,
    PROSODY: 200.0,
    SPEAKER: 50.0,
    ENCODER: 3000.0,
}
FUNCTION_L2 = {GRU_FUNCTIONS: 20.0, SENTENCE_EMBEDDING: 100.0, NGRAMS: 3.0, ACT: 2.0}
FINE_TUNING_L2 = {SENTENCE_EMBEDDING: 30.0, NGRAMS: 0.5}  # low, so that a few hundred sentences can change a label
AUGMENTED_WEIGHT = 0.1  # sample weight of a copy with feature groups dropped
CLASS_BALANCE_EXPONENT = 0.5  # 0 keeps the corpus's act frequencies, and 1 weights all acts equally


def _make_identity_layer(class_count: int, *groups: str) -> GroupedLogisticRegression:
    """The initial fusion layer, which passes the GRU's log-probabilities through."""
    return GroupedLogisticRegression(
        class_count, dict.fromkeys(groups, np.eye(2 * class_count + 1, class_count, dtype=np.float32))
    )


@dataclass
class FusionClassifier(Classifier):
    name: ClassVar[str] = "fused"

    pretrained: Mapping[str, bytes] = field(
        default_factory=lambda: read_archive(resolve_model_path("fused"))[1], repr=False
    )
    acts: GroupedLogisticRegression = field(
        default_factory=lambda: _make_identity_layer(len(ACTS), GRU_ACTS, GRU_PARTIAL_ACTS)
    )
    functions: GroupedLogisticRegression = field(
        default_factory=lambda: _make_identity_layer(len(FUNCTIONS), GRU_FUNCTIONS)
    )

    @cached_property
    def _text_models(self) -> tuple[GruTextEncoder, SyntaxCRF]:
        return load_text_encoder(self.pretrained), SyntaxCRF.from_files(self.pretrained)

    @cached_property
    def _minilm(self) -> MiniLMClassifier:
        return MiniLMClassifier(self.pretrained)

    @property
    def has_encoder_weights(self) -> bool:
        return ENCODER in self.acts.weights

    def extract_features(self, sentence: Sentence) -> dict[str, Array]:
        gru, crf = self._text_models
        gru_outputs, words = gru.encode_words(sentence.words), sentence.words
        acts, functions = gru_outputs.acts if sentence.is_complete else gru_outputs.partial_acts, gru_outputs.functions
        if sentence.prosody:  # text input skips MiniLM, which halves its latency
            minilm_acts, minilm_functions = self._minilm.predict_log_probs(words)
            acts = fusion.average_log_probabilities(acts, minilm_acts)
            functions = fusion.average_log_probabilities(functions, minilm_functions)
        act_features = fusion.floor_log_probabilities(acts)
        features = {GRU_FUNCTIONS: fusion.floor_log_probabilities(functions)}
        if not sentence.is_complete:
            return features | {GRU_PARTIAL_ACTS: act_features}
        features[GRU_ACTS] = act_features
        features[SENTENCE_EMBEDDING] = gru_outputs.embedding
        features[NGRAMS] = fusion.hash_word_ngrams(sentence.forms)
        features[SYNTAX] = np.log(crf.predict_proba(sentence) + 0.01)
        if punctuation := fusion.get_typed_punctuation(words):
            features[TYPED_PUNCTUATION[punctuation]] = act_features
        if sentence.prosody:
            features[GRU_AUDIO_ACTS], features[PROSODY] = (
                act_features,
                fusion.extract_contour_features(sentence.prosody),
            )
            if sentence.prosody.speaker_f0:
                features[SPEAKER] = fusion.extract_speaker_features(sentence.prosody)
        if words and words[-1].punctuation_log_probs:
            decoder_features = fusion.extract_decoder_features(words)
            # Interactions: the text features' weight depends on the question log-odds and on word confidence.
            features[DECODER] = np.concatenate(
                [decoder_features, act_features * decoder_features[1], act_features * decoder_features[-1]]
            )
        if words and sentence.hidden_states is not None:
            features[ENCODER] = fusion.pool_hidden_states(sentence.hidden_states, words)
        return features

    def predict_from_features(self, features: FeatureGroups) -> Prediction:
        probabilities = softmax(self.acts.compute_logits(features))
        one_hot_act = np.eye(len(ACTS))[probabilities.argmax()]
        function_logits = self.functions.compute_logits({**features, ACT: one_hot_act})
        return Prediction(probabilities, FUNCTIONS[int(function_logits.argmax())])

    def predict_nonempty(self, sentence: Sentence) -> Prediction:
        return self.predict_from_features(self.extract_features(sentence))

    def predict_proba(self, sentence: Sentence) -> Array:
        return self.predict_nonempty(sentence).probabilities

    def fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int = 0) -> None:
        examples = [*train, *validation]  # there are no hyperparameters to tune
        self.fit_features([self.extract_features(example.sentence) for example in examples], examples)

    def fine_tune(self, examples: Sequence[Example], seed: int = 0) -> Self:
        """Return a copy fine-tuned on `examples`, regularized towards the current weights."""
        fine_tuned = replace(self)
        fine_tuned.fit_features(
            [self.extract_features(example.sentence) for example in examples], examples, fine_tuning=True
        )
        return fine_tuned

    def fit_features(
        self,
        rows: Sequence[FeatureGroups],
        examples: Sequence[Example],
        weights: Array | None = None,
        fine_tuning: bool = False,
    ) -> None:
        """Fit both layers. `rows` holds the extracted features of `examples`, and `weights` their sample weights."""
        weights = np.ones(len(rows)) if weights is None else weights
        counts = Counter(example.acts[0] for example in examples)
        class_weights = np.array([counts[example.acts[0]] ** -CLASS_BALANCE_EXPONENT for example in examples])
        copies = [
            (copy, copy_weight, index)
            for index, row in enumerate(rows)
            for copy, copy_weight in _augment_by_dropping_groups(row)
        ]
        indices = [index for _, _, index in copies]
        self.acts = self.acts.fit_residual(
            [copy for copy, _, _ in copies],
            _make_target_mask([example.acts for example in examples], ACTS)[indices],
            (weights * class_weights / class_weights.mean())[indices] * [copy_weight for _, copy_weight, _ in copies],
            _get_l2_coefficients(ACT_L2, fine_tuning),
        )
        labelled = [index for index, example in enumerate(examples) if example.functions]
        self.functions = self.functions.fit_residual(
            [{**rows[index], ACT: np.eye(len(ACTS))[ACTS.index(examples[index].acts[0])]} for index in labelled],
            _make_target_mask([examples[index].functions for index in labelled], FUNCTIONS),
            weights[labelled],
            _get_l2_coefficients(FUNCTION_L2, fine_tuning),
        )

    def to_files(self) -> dict[str, bytes]:
        return {**self.pretrained, ACTS_FILE: self.acts.to_bytes(), FUNCTIONS_FILE: self.functions.to_bytes()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        acts = GroupedLogisticRegression.from_bytes(len(ACTS), files[ACTS_FILE])
        model = cls(files, acts, GroupedLogisticRegression.from_bytes(len(FUNCTIONS), files[FUNCTIONS_FILE]))
        model.acts.check_feature_groups(ACT_L2)
        model.functions.check_feature_groups(FUNCTION_L2)
        model.predict_nonempty(Sentence((), ()))  # a missing archive member fails at load time
        return model


def _get_l2_coefficients(defaults: Mapping[str, float], fine_tuning: bool) -> dict[str, float]:
    """Fine-tuning regularizes 30 times more, so that a small corpus cannot override the base model."""
    if not fine_tuning:
        return dict(defaults)
    return {group: 30 * coefficient for group, coefficient in defaults.items()} | FINE_TUNING_L2


def _make_target_mask(labels: Sequence[tuple[str, ...]], names: tuple[str, ...]) -> Array:
    return np.array([[name in label for name in names] for label in labels])


def _augment_by_dropping_groups(row: FeatureGroups) -> Iterator[tuple[FeatureGroups, float]]:
    """Yield (features, sample weight): `row`, then copies without speaker context and without Parakeet's groups."""
    yield row, 1.0
    for dropped in ({SPEAKER}, fusion.PARAKEET_GROUPS):
        if dropped & row.keys():
            yield {group: values for group, values in row.items() if group not in dropped}, AUGMENTED_WEIGHT
