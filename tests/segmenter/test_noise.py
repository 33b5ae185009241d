"""Noise gives no act, and distorted speech does."""

import numpy as np
import pytest
from scipy.signal import lfilter

from corpus.recipe.data.tts import synthesize_speech
from dactd.audio.pcm import SAMPLE_RATE
from dactd.labels import ACTS
from tests.harness.audio_fixtures import add_noise_floor, load_clip, make_conversation, make_silence

TIME = np.arange(20 * SAMPLE_RATE) / SAMPLE_RATE
WHITE = np.random.default_rng(1).normal(size=len(TIME))
RUMBLE = lfilter([0.1], [1, -0.97], WHITE)


def synthesize_melody(pitches, beat):
    pitch = np.array(pitches)[(TIME // beat).astype(int) % len(pitches)]
    return sum(np.sin(2 * np.pi * pitch * k * TIME) / k for k in range(1, 7)) * np.exp(-4 * (TIME % beat))


NOISES = {
    "silence": 0 * TIME,
    "hiss": 0.1 * WHITE,
    "hum": 0.1 * np.sign(np.sin(2 * np.pi * 60 * TIME)),
    "traffic": 0.2 * RUMBLE * np.sin(TIME / 2) ** 2,
    "knocks": RUMBLE * np.exp(-30 * (TIME % 0.3)) * (TIME % 3 < 0.9),
    "chimes": 0.2 * np.sin(2 * np.pi * 880 * TIME) * np.exp(-2 * (TIME % 2.5)),
    "typing": 0.3 * WHITE * np.exp(-150 * (TIME % 0.13)) * (TIME % 2.2 < 1.6),
    "music": 0.1 * (synthesize_melody([262, 330, 392, 349, 294], 0.4) + synthesize_melody([131, 98], 1.6)),
    "telephone": 0.2 * np.sin(2 * np.pi * 425 * TIME) * (TIME % 4 < 1),
}
DISTORTIONS = {
    "30 dB quieter": lambda audio: audio * 0.03,
    "clipped": lambda audio: (audio * 8).clip(-1, 1),
    "on a DC offset": lambda audio: audio * 0.5 + 0.3,
    "over a fan": lambda audio: audio + 0.04 * np.resize(RUMBLE, len(audio)),
}


def get_acts(labeller, audio, **options):
    return [act.act for act in labeller.label_array(audio, **options)]


@pytest.mark.parametrize("name", NOISES)
def test_noise_gives_no_act(labeller, name):
    assert get_acts(labeller, add_noise_floor(np.concatenate([make_silence(1), NOISES[name]]))) == []


@pytest.mark.parametrize("voice", ["machac", "dita"])
def test_the_shortest_sentences_each_give_an_act(labeller, voice):
    words = synthesize_speech(["Ano.", "Ne.", "Jo.", "Co?"], voice)
    audio = add_noise_floor(np.concatenate([part for word in words for part in (make_silence(1.5), word)]))
    assert len(get_acts(labeller, audio)) == len(words)


@pytest.mark.parametrize("name", DISTORTIONS)
def test_distorted_audio_gives_the_same_acts(labeller, name):
    assert get_acts(labeller, DISTORTIONS[name](make_conversation(*ACTS))) == list(ACTS)


def test_speech_in_the_last_moment_of_a_file(labeller):
    assert get_acts(
        labeller, add_noise_floor(np.concatenate([make_silence(3), load_clip("order")[: -SAMPLE_RATE // 3]]))
    ) == ["order"]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("act", ACTS)
def test_digital_silence_around_a_sentence_changes_nothing(labeller, act, whole):
    for seconds in (0, 0.4, 1):
        assert get_acts(labeller, np.pad(load_clip(act), int(seconds * SAMPLE_RATE)), whole=whole) == [act]
