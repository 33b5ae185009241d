import json
import subprocess
import sys

import jiwer
import numpy as np
import pytest
import torch

from corpus.recipe.reference_parakeet import ReferenceParakeet
from dactd.audio.pcm import SAMPLE_RATE
from dactd.labels import ACTS
from dactd.recognizer.base import ENCODER_FRAME_SAMPLES
from dactd.recognizer.parakeet.constants import MAX_SECONDS
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.encoder import LOOKAHEAD_FRAMES, normalize_peak
from dactd.recognizer.parakeet.log_mel import compute_log_mel
from dactd.recognizer.parakeet.model import ParakeetRecognizer
from dactd.utils.filesystem import Cache
from dactd.utils.onnx_graph import OnnxGraphBuilder
from tests.harness.audio_fixtures import load_clip, make_conversation, make_silence

RUN_ON_ONES = """
import json, sys, numpy
from dactd.utils.onnx import open_session
print(json.dumps(open_session(sys.argv[1]).run(None, {"x": numpy.ones((8, 64), "f")})[0][0].tolist()))
"""
STRIDE_FRAMES = 8


@pytest.fixture
def parakeet(labeller):
    return labeller.components.recognizer


def split_into_strides(samples):
    stride = STRIDE_FRAMES * ENCODER_FRAME_SAMPLES
    return np.split(samples, range(stride, len(samples), stride))


def test_int8_export_agrees_with_transformers():
    reference = ReferenceParakeet(Cache(), torch.float32)
    recognizer = ParakeetRecognizer(ensure_exported_model(Cache(), None), None, 1)
    expected, actual = [], []
    for samples in map(normalize_peak, [*map(load_clip, ACTS), make_conversation(*ACTS)]):
        features = reference.extract_features(samples)["input_features"][0, : len(samples) // 160]
        assert np.abs(compute_log_mel(samples) - features.numpy()).max() < 0.02
        expected_states = reference.model.encoder(features[None]).last_hidden_state[0].numpy()
        hypothesis = recognizer.transcribe(samples)
        assert np.corrcoef(hypothesis.hidden_states[:, -1].ravel(), expected_states.ravel())[0, 1] > 0.97
        expected.append(reference.transcribe(samples))
        actual.append(hypothesis.text)
    assert jiwer.cer(expected, actual) < 0.05


def test_int8_product_does_not_saturate_without_vnni(tmp_path):
    weights = np.vstack([np.ones(64), -np.ones(64), np.arange(64) % 4 < 2, np.arange(64) % 2]).astype("f")
    with (tmp_path / "weights").open("wb") as file:
        graph = OnnxGraphBuilder(file)
        graph.save_model(tmp_path / "sums.onnx", {"y": graph.add_int8_linear(graph.add_input("x", [8, 64]), weights)})
    # Valgrind's CPU has AVX2 and no VNNI.
    command = ["valgrind", "--quiet", "--tool=none", sys.executable, "-c", RUN_ON_ONES, tmp_path / "sums.onnx"]
    assert json.loads(subprocess.check_output(command)) == pytest.approx([64, -64, 32, 32], rel=0.01)


def test_word_times_are_ordered_and_inside_the_speech(parakeet):
    words = parakeet.transcribe(make_conversation("statement")).words
    times = [time for word in words for time in (word.start, word.end)]
    assert len(words) > 2 and times == sorted(times)
    assert 1.2 < times[0] < 2.0 and times[-1] < 1.8 + len(load_clip("statement")) / SAMPLE_RATE


def test_audio_longer_than_one_encoder_pass_is_transcribed_to_its_end(parakeet):
    audio = make_conversation(*ACTS * 3, pause=0.8)
    assert len(audio) > MAX_SECONDS * SAMPLE_RATE
    assert parakeet.transcribe(audio).words[-1].end > len(audio) / SAMPLE_RATE - 2.5


@pytest.mark.parametrize("samples", [make_silence(0), make_silence(0.01), make_silence(1), make_silence(1) + 0.5])
def test_silence_has_no_words(parakeet, samples):
    assert parakeet.transcribe(samples).words == ()


def test_encoder_pass_covers_a_bounded_number_of_frames(parakeet):
    stream, frame_counts = parakeet.encoder.open_stream(), []
    for block in split_into_strides(load_clip("statement")):
        stream.push(block)
        frame_counts.append(len(stream.encode().joint_input))
    assert sum(frame_counts) > 2 * max(frame_counts)
    assert max(frame_counts) == LOOKAHEAD_FRAMES + STRIDE_FRAMES


def test_stream_agrees_with_a_full_pass_and_repeats_no_discarded_word(parakeet):
    audio, stream, emitted = make_conversation(*ACTS, pause=0.1), parakeet.open_stream(), []
    for block in split_into_strides(audio):
        stream.push(block)
        words = stream.decode().words
        if final_count := next((count for count, word in enumerate(words[:-2], 1) if word.mark in (".", "?", "!")), 0):
            emitted += words[:final_count]
            stream.discard(final_count, 0)
            words = words[final_count:]
    assert emitted
    expected, actual = (
        " ".join(word.word.lower() for word in item) for item in (parakeet.transcribe(audio).words, [*emitted, *words])
    )
    assert jiwer.cer(expected, actual) < 0.05
