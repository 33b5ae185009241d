import struct

import numpy as np
import pytest
import soundfile

from dactd.audio.decoding import measure_duration, read_audio
from dactd.audio.pcm import SAMPLE_RATE

SAMPLES = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * SAMPLE_RATE + 1)
ID3_TAG = b"ID3\3\0\0\0\0\0\x0a" + bytes(10)


def encode_chunk(chunk_id, body):
    return chunk_id + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


TRAILERS = {
    "none": b"",
    "LIST": encode_chunk(b"LIST", b"INFO" + encode_chunk(b"INAM", b"hovor\0")),
    "id3 and an unknown chunk": encode_chunk(b"id3 ", ID3_TAG + b"\0") + encode_chunk(b"abcd", b"1234"),
    "bare ID3v2": ID3_TAG,
    "bare ID3v1": b"TAG" + bytes(125),
}


def rewrite_wav(path, data_size, trailer=b""):
    content = bytearray(path.read_bytes())
    data_offset = content.index(b"data")
    if data_size is not None:
        struct.pack_into("<I", content, 4, min(data_offset + data_size, 2**32 - 1))
        struct.pack_into("<I", content, data_offset + 4, data_size)
    path.write_bytes(content + trailer)


@pytest.mark.parametrize("trailer", TRAILERS)
@pytest.mark.parametrize("data_size", [None, 0, 6000, 2**32 - 1])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_all_samples_and_no_metadata_are_read(tmp_path, subtype, data_size, trailer, caplog):
    soundfile.write(path := tmp_path / "hovor, 10:30.wav", SAMPLES, SAMPLE_RATE, subtype)
    expected = read_audio(path)
    rewrite_wav(path, data_size, TRAILERS[trailer])
    assert np.array_equal(read_audio(path), expected)
    assert measure_duration(path) == len(SAMPLES) / SAMPLE_RATE
    assert not caplog.text


def test_unknown_chunk_after_a_correct_header_is_not_read(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES, SAMPLE_RATE)
    rewrite_wav(path, None, encode_chunk(b"abcd", b"\x7f" * 999))
    assert len(read_audio(path)) == len(SAMPLES)


def test_samples_that_match_a_chunk_id_are_read(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES, SAMPLE_RATE)
    rewrite_wav(path, 6000, encode_chunk(b"LIST", b"INFO") * 50 + bytes(1000))
    assert len(read_audio(path)) == len(SAMPLES) + 800


def test_rf64_is_read_to_its_end(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES, SAMPLE_RATE, format="RF64")
    path.write_bytes(path.read_bytes() + bytes(2000))
    assert len(read_audio(path)) == len(SAMPLES) + 1000
