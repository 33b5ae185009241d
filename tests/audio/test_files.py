import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE
from dactd.errors import DactdError
from tests.harness.audio_fixtures import load_clip, make_conversation

ACT = "other_question"


def make_speech(rate):
    return soxr.resample(make_conversation(ACT, pause=0.4) * 0.7, SAMPLE_RATE, rate)


def predict_acts(labeller, path):
    return [act.act for act in labeller.label_file(path)]


@pytest.fixture
def wav_path(tmp_path):
    soundfile.write(path := tmp_path / "řeč 1.wav", make_speech(SAMPLE_RATE), SAMPLE_RATE)
    return path


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_U8", 22050),
        ("a.wav", "PCM_16", 44100),
        ("a.wav", "PCM_24", 96000),
        ("a.wav", "PCM_32", 48000),
        ("a.wav", "FLOAT", 32000),
        ("a.wav", "ULAW", 8000),
        ("a.flac", "PCM_16", 44100),
        ("a.ogg", "VORBIS", 44100),
        ("a.ogg", "OPUS", 48000),
        ("a.mp3", "MPEG_LAYER_III", 44100),
    ],
)
def test_act_is_independent_of_the_file_format(labeller, tmp_path, name, subtype, rate):
    soundfile.write(tmp_path / name, make_speech(rate), rate, subtype)
    assert predict_acts(labeller, tmp_path / name) == [ACT]


@pytest.mark.parametrize(("name", "codec"), [("phone.m4a", "aac"), ("browser.webm", "libopus")])
def test_m4a_and_webm_are_decoded(labeller, tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(make_speech(48000)[None], "flt", "mono")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert predict_acts(labeller, tmp_path / name) == [ACT]


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1), (0, 0, 0, 1, 0, 0), (0.5,) * 9 + (-1,) * 2])
def test_act_is_independent_of_the_channel_layout(labeller, tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(make_speech(48000), gains), 48000)
    assert predict_acts(labeller, tmp_path / "a.wav") == [ACT]


@pytest.mark.parametrize("size", [0, 2**31 - 1, 2**32 - 1])
def test_a_streamed_header_is_read_in_full_without_a_warning(wav_path, size, caplog):
    expected, data = read_audio(wav_path), bytearray(wav_path.read_bytes())
    for offset in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, offset, size)
    wav_path.write_bytes(data)
    assert np.array_equal(read_audio(wav_path), expected)
    assert not caplog.text


def test_empty_file_produces_no_acts(labeller, wav_path):
    soundfile.write(wav_path, np.zeros(0), SAMPLE_RATE)
    assert labeller.label_file(wav_path) == labeller.label_file(wav_path, whole=True) == []


@pytest.mark.parametrize("content", [b"", b"Toto neni zvuk.\n" * 100, b"RIFF\0\0\0\0WAVE", bytes(range(256)) * 40])
def test_non_audio_file_is_rejected_with_its_name(wav_path, content):
    wav_path.write_bytes(content)
    with pytest.raises(DactdError, match=wav_path.name):
        read_audio(wav_path)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg"])
def test_truncated_file_is_decoded_with_a_warning(labeller, tmp_path, suffix, caplog):
    soundfile.write(path := tmp_path / f"a.{suffix}", make_conversation(ACT, pause=4), SAMPLE_RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 85 // 100 + 1])
    assert predict_acts(labeller, path) == [ACT]
    assert f"{path} is truncated" in caplog.text


def test_non_finite_samples_do_not_affect_later_audio(labeller, wav_path):
    audio = soxr.resample(make_conversation(ACT), SAMPLE_RATE, 44100)
    audio[1000:3000], audio[5000] = np.nan, np.inf
    soundfile.write(wav_path, audio, 44100, "FLOAT")
    assert predict_acts(labeller, wav_path) == [ACT]


@pytest.mark.parametrize(
    ("rate", "channel_count", "expected_message"), [(1000, 1, "1000 Hz"), (SAMPLE_RATE, 65, "65 channels")]
)
def test_rate_or_channel_count_out_of_range_is_rejected(wav_path, rate, channel_count, expected_message):
    soundfile.write(wav_path, np.zeros((2000, channel_count)), rate)
    with pytest.raises(DactdError, match=expected_message):
        read_audio(wav_path)


def test_integer_array_is_accepted_and_transposed_array_is_rejected(labeller):
    stereo = (np.outer(soxr.resample(load_clip(ACT), SAMPLE_RATE, 44100), [1, 1]) * 20000).astype(np.int16)
    assert [act.act for act in labeller.label_array(stereo, 44100)] == [ACT]
    with pytest.raises(DactdError, match="channels"):
        labeller.label_array(stereo.T, 44100)
