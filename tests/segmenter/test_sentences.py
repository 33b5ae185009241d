"""Where sentences begin and end, in a file and in a stream."""

import numpy as np
import pytest

from corpus.recipe.augmentation.audio_augmentation import apply_gain_control, compute_speech_rms
from corpus.recipe.data.tts import synthesize_speech
from dactd.audio.pcm import FRAME_SECONDS, SAMPLE_RATE
from dactd.events import DialogueAct
from dactd.labels import ACTS
from dactd.segmenter.vad import VadFrame
from dactd.segmenter.windows import MAX_WINDOW_FRAMES, cut_windows
from dactd.settings import load_settings
from tests.harness.audio_fixtures import add_noise_floor, make_silence
from tests.harness.streams import assert_ordered, join_with_silence, load_dry_clip, run_pipeline


def make_spaced_sentences():
    return join_with_silence(*(part for act in ACTS for part in (load_dry_clip(act), make_silence(1.3))))


def test_hesitation_does_not_end_the_sentence(labeller, label_audio):
    sentence, filler = synthesize_speech(["Chtěl bych jet do Písku.", "ehm"], "machac")
    (fluent,) = labeller.label_array(sentence)
    start, end = np.split(sentence, [round((fluent.words[-1].start - 0.1) * SAMPLE_RATE)])
    (act,) = label_audio(join_with_silence(start, make_silence(0.4), filler, make_silence(0.4), end))
    assert act.act == "statement" and act.words[-1].start > 1.8 + len(start) / SAMPLE_RATE


def test_subordinate_clause_is_no_act_of_its_own(label_audio):
    (audio,) = synthesize_speech(["Pojedeme jedním z vlaků, které mají jídelní vůz."], "dita")
    assert len(label_audio(join_with_silence(audio))) == 1


@pytest.mark.parametrize("answer", ["Ano.", "Určitě.", "Samozřejmě."])
def test_short_answer_has_a_short_timeout(labeller, answer):
    events = run_pipeline(labeller.components, [join_with_silence(*synthesize_speech([answer], "machac"))])
    (pause,) = (time - payload.end for payload, time in events if type(payload) is DialogueAct)
    assert pause < 0.45


@pytest.mark.parametrize("opening", ["Ano.", "Ano, děkuji vám."])
def test_a_question_after_an_answer_is_its_own_act(label_audio, opening):
    *answers, question = label_audio(join_with_silence(*synthesize_speech([f"{opening} Kdy to jede?"], "machac")))
    assert {answer.act for answer in answers} == {"statement"}
    assert (question.act, question.text) == ("other_question", "Kdy to jede?")
    assert_ordered([*answers, question])


def test_babble_does_not_merge_sentences(label_audio):
    audio, reversed_speech = make_spaced_sentences(), np.concatenate([load_dry_clip(act) for act in ACTS])[::-1]
    babble = sum(np.resize(np.roll(reversed_speech, 31000 * track), len(audio)) for track in range(6))
    assert len(label_audio(audio + babble / babble.std() * compute_speech_rms(audio) / 4)) == len(ACTS)


def test_gain_control_does_not_merge_sentences(label_audio):
    audio = apply_gain_control(add_noise_floor(make_spaced_sentences(), 0.003), np.random.default_rng(0))
    assert len(label_audio(audio)) == len(ACTS)


def test_distant_talk_does_not_join_the_sentence(label_audio):
    question = load_dry_clip("other_question")
    acts = label_audio(join_with_silence(question, load_dry_clip("statement") / 12))
    assert acts[0].act == "other_question" and acts[0].end < 1.3 + len(question) / SAMPLE_RATE


def test_windows_cover_speech_that_never_pauses_exactly_once():
    frames = [VadFrame(index, np.full(320, index, np.float32), -20.0 - index % 7, 0) for index in range(4000)]
    windows = list(cut_windows(frames, load_settings().segmenter))
    assert [block[0] for window in windows for block in window.blocks] == list(range(4000))
    assert max(len(window.blocks) for window in windows) <= MAX_WINDOW_FRAMES <= 30 / FRAME_SECONDS
