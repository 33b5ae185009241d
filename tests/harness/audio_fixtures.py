"""Real Czech speech from Debian's fillets-ng-data-cs, and functions that concatenate it."""

import functools
from pathlib import Path

import numpy as np

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE

CLIP_DIRECTORY = Path("/usr/share/games/fillets-ng/sound")
CLIPS = {
    "statement": CLIP_DIRECTORY / "alibaba/cs/kni-v-prolezt.ogg",
    "order": CLIP_DIRECTORY / "alibaba/cs/kni-v-padavko.ogg",
    "yes_no_question": CLIP_DIRECTORY / "bathroom/cs/br-m-bydli.ogg",
    "other_question": CLIP_DIRECTORY / "airplane/cs/let-m-divna.ogg",
}


@functools.cache
def load_clip(act):
    return read_audio(CLIPS[act])


def make_silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def add_noise_floor(audio, standard_deviation=0.001):
    return (audio + np.random.default_rng(0).normal(0, standard_deviation, len(audio))).astype(np.float32)


def make_conversation(*acts, pause=1.5):
    """A sentence of each act, with pauses around them."""
    segments = [segment for act in acts for segment in (load_clip(act), make_silence(pause))]
    return add_noise_floor(np.concatenate([make_silence(pause), *segments]))
