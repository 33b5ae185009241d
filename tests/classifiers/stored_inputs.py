"""The inputs for which `stored/*/answers.json` holds recorded outputs. Changing them invalidates those files."""

from dataclasses import replace

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE
from dactd.features.prosody import measure_prosody
from dactd.features.sentence import Sentence
from dactd.labels import ACTS
from dactd.recognizer.base import Hypothesis, Word
from dactd.segmenter.endpointer import ENDPOINT_MODEL, SPEECH_MODEL
from dactd.segmenter.features import FeatureInput
from dactd.segmenter.segment import build_single_segment
from tests.harness.factories import make_glide, make_sentence, parse_tokens

WORD_SECONDS = 0.3
QUESTION = "kdy/Db/2/advmod jede/VB/0/root vlak/NN/2/nsubj"
COPULA = "je/VB/3/cop rychlík/NN/3/nsubj plný/AA/0/root"
ORDER = "Zavři/Vi/0/root okno,/NN/1/obj rozsviď/VB/1/conj berto/NN/1/conj přeber/VB/1/conj zavřeme/VB/1/conj"
AUXILIARY = "zač/Db/3/obl budu/VB/3/aux čekat/Vf/0/root 42/C=/5/nummod dní,/NN/3/obl nezavřete/Vi/3/conj"


def make_text_sentence(annotation, punctuation=""):
    tokens = parse_tokens(annotation)
    words = [Word(token.form.rstrip(","), 0, 0, mark="," * token.form.endswith(",")) for token in tokens]
    words[-1] = replace(words[-1], mark=punctuation)
    tokens = (replace(token, form=word.word.lower()) for token, word in zip(tokens, words, strict=True))
    return Sentence(tuple(words), tuple(tokens))


def add_audio(base, prosody, punctuation_log_probs=None):
    """Without `punctuation_log_probs`, the recognizer gives no hidden states either."""
    words = tuple(
        Word(word.word, WORD_SECONDS * i, WORD_SECONDS * i + 0.25, 0.9 - i / 10, word.mark, punctuation_log_probs)
        for i, word in enumerate(base.words)
    )
    states = np.sin(np.arange(28 * 3 * 1024) * 0.01).astype(np.float32).reshape(28, 3, 1024)
    return replace(base, words=words, prosody=prosody, hidden_states=states if punctuation_log_probs else None)


def synthesize_voice(start_hz, end_hz):
    """Two seconds of three harmonics, with a dip in energy between words."""
    times = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * np.pi * np.cumsum(np.linspace(start_hz, end_hz, len(times))) / SAMPLE_RATE
    envelope = 0.1 * (1.25 - np.cos(2 * np.pi * times / WORD_SECONDS))
    return (envelope * sum(np.sin(harmonic * phase) / harmonic for harmonic in (1, 2, 3))).astype(np.float32)


RISING, FALLING = synthesize_voice(120, 210), synthesize_voice(190, 130)
AUDIO_SENTENCES = [
    add_audio(make_sentence("zavři kdy okno"), replace(make_glide(6), speaker_f0=140.0), (-1.0, -1.5, -3.0, -4.0)),
    add_audio(make_sentence("ty tam jedeš"), make_glide(-5)),
    add_audio(make_text_sentence(ORDER, "."), replace(measure_prosody(FALLING), speaker_f0=150.0), (-0.1, -14, -3, -4)),
    add_audio(make_text_sentence(COPULA, "?"), measure_prosody(RISING), (-2.0, -0.5, -16.0, -1.0)),
]
SENTENCES = [
    make_sentence("vlak tam ráno"),
    make_sentence("chceš lístek"),
    make_sentence("zavrete kteri"),
    make_text_sentence(QUESTION, "?"),
    make_text_sentence(COPULA, "."),
    make_text_sentence(ORDER, "!"),
    make_text_sentence(AUXILIARY),
    *AUDIO_SENTENCES,
    replace(AUDIO_SENTENCES[0], is_complete=False),
]


def make_segment(sentence, samples):
    segment = build_single_segment(Hypothesis(sentence.words, sentence.hidden_states), samples)
    vars(segment)["end"] = sentence.words[-1].end + 0.1  # the recorded end of the voice, which is not on a VAD frame
    return segment


SEGMENTS = list(map(make_segment, AUDIO_SENTENCES, (RISING, FALLING, FALLING, RISING), strict=True))


def compute_classifier_outputs(model):
    """Log-probabilities expose a changed feature even where the model is confident."""
    sentences = [item for item in SENTENCES if item.prosody or not model.needs_audio]
    predictions = [model.predict(item) for item in sentences]
    outputs = {
        "act_log_probs": np.log([prediction.probabilities + 1e-6 for prediction in predictions]).tolist(),
        "acts": [prediction.act for prediction in predictions],
        "functions": [prediction.function for prediction in predictions],
    }
    if model.name == "fused":
        outputs["function_logits"] = [
            model.functions.compute_logits(
                {**model.extract_features(item), "act": np.eye(len(ACTS))[ACTS.index(act)]}
            ).tolist()
            for item, act in zip(sentences, outputs["acts"], strict=True)
        ]
    return outputs


def compute_endpointer_outputs(endpointer):
    sources = [FeatureInput(segment, endpointer.text_encoder) for segment in SEGMENTS]
    return {
        "speech": [endpointer.compute_log_odds(SPEECH_MODEL, source, 0) for source in sources],
        "over": [endpointer.compute_log_odds(ENDPOINT_MODEL, source, len(source.words) - 1) for source in sources],
        "boundary": [float(value) for segment in SEGMENTS for value in endpointer.predict(segment).boundary_log_odds],
    }
