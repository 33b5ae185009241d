import io
import re
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from dactd.events import DialogueAct, EventSequencer, TimedWord
from dactd.formats import plot
from dactd.formats.export import Transcript, export_transcript
from tests.harness.audio_fixtures import CLIPS

WORDS = [TimedWord("Příliš", 0.2, 0.8), TimedWord("$\\x$", 0.8, 1.4)]


def create_transcript(seconds):
    event = EventSequencer("run").create_event(
        DialogueAct("order", "request", 0.9, {}, "Příliš $\\x$", 0.2, 1.4, WORDS)
    )
    return Transcript(CLIPS["order"], seconds, ("default",), [event])


def test_plot_shows_the_waveform_f0_and_act():
    image = imread(io.BytesIO(export_transcript(create_transcript(2), Path("a.png"))))
    pixels = image[60:-70, 90:-70, :3]  # within the axes

    def count_pixels(colour):
        return (np.abs(pixels - to_rgb(colour)).max(axis=2) < 0.02).sum()

    assert count_pixels("#a8adb4") > 5000
    assert count_pixels("#1b1f24") > 100
    assert count_pixels(plot.COLOURS["order"]) > 20
    assert count_pixels(plot.COLOURS["statement"]) == 0


def test_words_are_not_parsed_as_math_and_truncation_is_reported(monkeypatch, caplog):
    monkeypatch.setattr(plot, "MAX_PANELS", 2)
    texts = re.findall(r"<!-- +(.*?) -->", export_transcript(create_transcript(3600), Path("a.svg")).decode())
    assert {"Příliš", "$\\x$", "order 90%", f"{CLIPS['order'].name} (the first 20 of 3600 s)"} <= set(texts)
    assert "shows its first 20 s" in caplog.text
