"""`--channels split` on two real speakers with simulated crosstalk."""

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, lfilter

from dactd.audio.crosstalk import compute_channel_levels, compute_crosstalk_gains
from dactd.audio.pcm import SAMPLE_RATE
from tests.harness.audio_fixtures import load_clip

TURNS = [(1, "other_question"), (2, "statement"), (1, "yes_no_question"), (2, "order")]


def write_call_recording(turns, crosstalk_db, gap=0.4, gains=(1, 1)):
    """Write call.wav, and return each turn's stream, start and end."""
    generator, voices = np.random.default_rng(0), np.zeros((2, 30 * SAMPLE_RATE))
    spans, start = [], SAMPLE_RATE // 2
    for channel, act in turns:
        voices[channel - 1, start : (end := start + len(load_clip(act)))] = load_clip(act)
        spans.append((f"channel{channel}", start / SAMPLE_RATE, end / SAMPLE_RATE))
        start = end + round(gap * SAMPLE_RATE)
    impulse_response = np.concatenate([np.zeros(80), generator.normal(size=4800) * np.logspace(0, -3, 4800)])
    impulse_response /= np.linalg.norm(impulse_response)
    crosstalk = fftconvolve(voices[::-1], impulse_response[None])[:, : voices.shape[1]] * 10 ** (crosstalk_db / 20)
    noise = lfilter([1], [1, -0.95], generator.normal(0, 0.0005, voices.shape))
    soundfile.write("call.wav", (voices + crosstalk + noise).T[: end + SAMPLE_RATE] * gains / 2, SAMPLE_RATE)
    return spans


def assert_one_act_per_turn(events, spans):
    assert [event["stream"] for event in events] == [stream for stream, _, _ in spans]
    for event, (_, start, end) in zip(events, spans, strict=True):
        assert start - 0.4 < event["start"] < event["end"] < end + 0.4


@pytest.mark.parametrize(("crosstalk_db", "gains"), [(-20, (1, 1)), (-10, (1, 1)), (-15, (1, 0.15))])
def test_crosstalk_produces_no_duplicate_act(label, crosstalk_db, gains):
    spans = write_call_recording(TURNS, crosstalk_db, gains=gains)
    events = label("call.wav", "--channels", "split").events
    assert_one_act_per_turn(events, spans)
    assert [event["act"] for event in events] == [act for _, act in TURNS]
    assert [event["id"] for event in events] == [1, 1, 2, 2]


def test_overlapping_speakers_are_both_recognized(label):
    spans = write_call_recording(TURNS[:2], -20, gap=-1.2)
    assert_one_act_per_turn(label("call.wav", "--channels", "split").events, spans)


def test_zero_padding_does_not_change_the_crosstalk_gains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_call_recording(TURNS, -20, gap=1)
    levels = [compute_channel_levels([channel]) for channel in soundfile.read("call.wav", dtype="float32")[0].T]
    padded = [np.append(channel, compute_channel_levels([np.zeros(5 * SAMPLE_RATE, np.float32)])) for channel in levels]
    for expected, actual in zip(compute_crosstalk_gains(levels), compute_crosstalk_gains(padded), strict=True):
        assert np.array_equal(actual[: len(expected)], expected)


def test_a_channel_with_only_crosstalk_produces_no_act(label):
    spans = write_call_recording([(2, "order")], -12)
    assert_one_act_per_turn(label("call.wav", "--channels", "split").events, spans)


def test_duplicated_channels_produce_one_act(label):
    soundfile.write("call.wav", np.stack([load_clip("order")] * 2, axis=1), SAMPLE_RATE)
    assert [event["act"] for event in label("call.wav", "--channels", "split").events] == ["order"]


def test_a_file_without_samples_has_no_acts(label):
    soundfile.write("call.wav", np.zeros((0, 2)), SAMPLE_RATE)
    result = label("call.wav", "--channels", "split")
    assert (result.status, result.events) == (0, [])
