import numpy as np
import pytest
from scipy.signal import sawtooth

from dactd.audio.pcm import SAMPLE_RATE
from dactd.features.prosody import SpeakerF0Tracker, compute_segment_means, measure_prosody


def synthesize_voice(start_hz, end_hz=None, amplitude=0.1):
    return (
        amplitude
        * sawtooth(2 * np.pi * np.cumsum(np.linspace(start_hz, end_hz or start_hz, SAMPLE_RATE)) / SAMPLE_RATE)
    ).astype("f")


@pytest.mark.parametrize("f0", [75, 120, 220, 400])
def test_constant_f0_has_no_octave_error(f0):
    assert measure_prosody(synthesize_voice(f0)).median_f0 == pytest.approx(f0, rel=0.02)


def test_segment_means_track_rising_f0_and_falling_energy():
    f0, energy = np.split(
        measure_prosody(synthesize_voice(100, 200, np.geomspace(0.3, 0.03, SAMPLE_RATE))).compute_paper_features(), 2
    )
    assert f0 == pytest.approx(np.linspace(102.5, 197.5, 20), rel=0.04)
    assert energy[0] - energy[-1] == pytest.approx(19, abs=2)


def test_f0_is_interpolated_over_gaps_and_outer_silence_is_trimmed():
    gap = np.zeros(SAMPLE_RATE // 2, "f")
    prosody = measure_prosody(np.concatenate([gap, synthesize_voice(140), gap, synthesize_voice(180), gap]))
    assert prosody.start == pytest.approx(0.5, abs=0.04) and len(prosody.f0) == pytest.approx(250, abs=6)
    assert prosody.f0[125] == pytest.approx(160, abs=8) and not prosody.voiced[125]


@pytest.mark.parametrize("length", [0, 10, SAMPLE_RATE])
def test_silence_gives_finite_values(length):
    prosody = measure_prosody(np.zeros(length, "f"))
    assert prosody.median_f0 is None and np.isfinite(prosody.compute_paper_features()).all()


def test_a_value_between_two_segments_counts_in_both():
    assert compute_segment_means(np.array([0, 3, 6], "f"), 2) == pytest.approx([1, 5])


def test_speaker_f0_is_tracked_per_speaker():
    tracker = SpeakerF0Tracker()
    for f0 in (110, 230, 110):
        tracker.add_sentence(measure_prosody(synthesize_voice(f0)))
    speaker_f0s = [tracker.estimate_speaker_f0(measure_prosody(synthesize_voice(f0))) for f0 in (125, 210, 400)]
    assert speaker_f0s == [pytest.approx(110, rel=0.02), pytest.approx(230, rel=0.02), None]
