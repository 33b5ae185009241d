"""Synthesizes the demo dialogue with two Festival voices."""

from pathlib import Path

import numpy as np
import soundfile

from corpus.recipe.augmentation.audio_augmentation import add_noise, compute_speech_rms, pad_silence
from corpus.recipe.data import tts
from dactd.audio.pcm import SAMPLE_RATE

TRAVELLER, CLERK = "dita", "machac"
DIALOGUE = (
    (TRAVELLER, "Dobrý den, chtěla bych jet do Olomouce."),
    (CLERK, "Kdy tam potřebujete být?"),
    (TRAVELLER, "Najděte mi něco na zítřejší ráno."),
    (CLERK, "Nejbližší vlak jede v šest hodin."),
    (TRAVELLER, "Můžu si s sebou vzít kolo?"),
    (CLERK, "Ano, místa je tam dost."),
    (TRAVELLER, "Kolik stojí zpáteční jízdenka?"),
    (CLERK, "Máte nějakou slevu?"),
    (CLERK, "Přiložte prosím kartu k terminálu."),
)


def build_demo_audio(output_path: Path) -> None:
    utterances = [tts.synthesize_speech([text], voice)[0] for voice, text in DIALOGUE]
    parts = [
        pad_silence(utterance * np.float32(0.07 / compute_speech_rms(utterance)), 0.5, 0.5) for utterance in utterances
    ]
    soundfile.write(
        output_path, add_noise(np.concatenate(parts), 50, np.random.default_rng(0), 0.7), SAMPLE_RATE, "PCM_16"
    )
