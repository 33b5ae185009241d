"""Classifies recognized sentences, and builds their events."""

from dataclasses import replace

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE
from dactd.classifiers.base import Array, Prediction
from dactd.events import DialogueAct, PartialDialogueAct, TimedWord
from dactd.features.prosody import SpeakerF0Tracker
from dactd.features.sentence import add_speaker_f0, build_audio_sentence
from dactd.labels import ACTS, QUESTION_ACTS
from dactd.pipeline.components import TextComponents
from dactd.recognizer.base import Hypothesis
from dactd.segmenter.segment import RecognizedSegment

PARTIAL_SMOOTHING = 0.3  # the weight of the sentence's earlier partials
HYSTERESIS_MARGIN = 0.25  # the lead in probability at which a partial may name a new act
PARTIAL_PROSODY_SAMPLES = 3 * SAMPLE_RATE  # bounds the cost of a partial


def build_act(
    prediction: Prediction, text: str, segment: RecognizedSegment | None = None, min_time: float = 0
) -> DialogueAct:
    """Typed text has no `segment`, and no times. `min_time` is the end of the stream's previous act."""
    probabilities = {act: round(float(value), 4) for act, value in zip(ACTS, prediction.probabilities, strict=True)}
    act = DialogueAct(
        prediction.act, prediction.function, probabilities[prediction.act], probabilities, text, 0.0, 0.0, []
    )
    if segment is None:
        return act

    def to_stream_time(seconds: float) -> float:
        return round(max(segment.offset + min(max(seconds, segment.start), segment.end), min_time), 3)

    words = [TimedWord(word.word, *map(to_stream_time, (word.start, word.end))) for word in segment.hypothesis.words]
    return replace(act, start=to_stream_time(segment.start), end=to_stream_time(segment.end), words=words)


def format_transcript(hypothesis: Hypothesis, act: str | None = None) -> str:
    """The recognized text as a sentence whose final mark agrees with `act`. Without `act` it has no final mark."""
    text = hypothesis.text
    mark = "" if act is None else "?" if act in QUESTION_ACTS else "!" if text.endswith("!") else "."
    if not text[1:2].isupper():  # as in a hotword such as iPhone
        text = text[:1].upper() + text[1:]
    return text.rstrip(".?!,: –") + mark


class SentenceClassifier:
    """Classifies one stream's sentences in order, and keeps the context between them."""

    def __init__(self, components: TextComponents) -> None:
        self._components, self._speaker = components, SpeakerF0Tracker()
        self._last_end = 0.0
        self.reset_partials()

    def reset_partials(self) -> None:
        self._smoothed: Array | None = None
        self._emitted_index: int | None = None

    def _predict(self, segment: RecognizedSegment, is_complete: bool) -> Prediction:
        samples = segment.samples if is_complete else segment.samples[-PARTIAL_PROSODY_SAMPLES:]
        sentence = build_audio_sentence(segment.hypothesis, samples, self._components.parser)
        span = segment.offset, segment.offset + segment.end
        sentence = add_speaker_f0(replace(sentence, is_complete=is_complete), self._speaker, *span)
        return self._components.classifier.predict(sentence)

    def classify_sentence(self, segment: RecognizedSegment) -> DialogueAct:
        prediction = self._predict(segment, is_complete=True)
        act = build_act(prediction, format_transcript(segment.hypothesis, prediction.act), segment, self._last_end)
        self._last_end = act.end
        return act

    def classify_partial(self, segment: RecognizedSegment) -> PartialDialogueAct | None:
        """None if the label would only flicker."""
        prediction = self._predict(segment, is_complete=False)
        previous = prediction.probabilities if self._smoothed is None else self._smoothed
        self._smoothed = smoothed = (1 - PARTIAL_SMOOTHING) * prediction.probabilities + PARTIAL_SMOOTHING * previous
        best_index = int(smoothed.argmax())
        runner_up = np.sort(smoothed)[-2] if self._emitted_index is None else smoothed[self._emitted_index]
        if best_index != self._emitted_index and smoothed[best_index] - runner_up < HYSTERESIS_MARGIN:
            return None
        self._emitted_index = best_index
        act = build_act(Prediction(smoothed, prediction.function), format_transcript(segment.hypothesis), segment)
        return PartialDialogueAct(**vars(act))
