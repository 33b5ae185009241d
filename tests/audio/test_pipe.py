"""Raw samples and WAV from a pipe."""

import io
import os
import struct

import numpy as np
import pytest
import soundfile

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE, from_pcm, to_pcm
from dactd.audio.pipe import PipeReader
from dactd.errors import DactdError

SAMPLES = from_pcm(to_pcm(0.5 * np.sin(np.arange(SAMPLE_RATE // 4) / 7)))
PCM = to_pcm(SAMPLES)


def make_chunk(chunk_id, body, size=None):
    return chunk_id + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)


def make_format(tag=1, channel_count=1, rate=SAMPLE_RATE, bit_count=16):
    return make_chunk(b"fmt ", struct.pack("<HHIIHH", tag, channel_count, rate, 2 * rate, 2, bit_count))


def make_wav(*chunks, size=None):
    return make_chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)


def encode_samples(container):
    soundfile.write(file := io.BytesIO(), SAMPLES, SAMPLE_RATE, format=container)
    return file.getvalue()


@pytest.fixture
def read_input(tmp_path):
    def read(data):
        (path := tmp_path / "input").write_bytes(data)
        with path.open("rb") as file:
            return np.concatenate(list(PipeReader(file.fileno(), 60).read_blocks()))

    return read


@pytest.mark.parametrize(
    ("container", "subtype", "rate", "channel_count"),
    [
        ("WAV", "PCM_U8", 11025, 1),
        ("WAV", "PCM_16", 48000, 2),
        ("WAVEX", "PCM_24", 44100, 6),
        ("RF64", "PCM_32", 16000, 1),
        ("WAVEX", "FLOAT", 22050, 2),
        ("WAV", "DOUBLE", 16000, 1),
        ("WAV", "ULAW", 8000, 1),
        ("WAV", "ALAW", 8000, 2),
    ],
)
def test_piped_wav_matches_the_decoded_file(read_input, tmp_path, container, subtype, rate, channel_count):
    samples = np.outer(np.sin(np.arange(rate + 1) / 9), np.linspace(0.5, 0.2, channel_count))
    soundfile.write(path := tmp_path / "file.wav", samples, rate, subtype, format=container)
    np.testing.assert_allclose(read_input(path.read_bytes()), read_audio(path), atol=1e-4)


COMPLETE_WAV = make_wav(make_format(), make_chunk(b"data", PCM))
EQUIVALENT_INPUTS = {
    "raw": PCM,
    "raw with half a sample": PCM + b"\1",
    "size 0": make_wav(make_format(), make_chunk(b"data", PCM, 0), size=0),
    "size 2 GB": make_wav(make_format(), make_chunk(b"data", PCM, 2**31), size=2**31 + 36),
    "size 4 GB": make_wav(make_format(), make_chunk(b"data", PCM, 2**32 - 1), size=2**32 - 1),
    "size too small": make_wav(make_format(), make_chunk(b"data", PCM, 100), size=136),
    "size too large": make_wav(make_format(), make_chunk(b"data", PCM, 10**6), size=10**6 + 36),
    "metadata": make_wav(
        make_chunk(b"JUNK", bytes(100_001)),
        make_format(),
        make_chunk(b"LIST", b"odd"),
        make_chunk(b"data", PCM),
        make_chunk(b"LIST", b"odd"),
        make_chunk(b"id3 ", b"x" * 500),
    ),
    "two files": b"".join(make_wav(make_format(), make_chunk(b"data", part)) for part in (PCM[:1000], PCM[1000:])),
}


@pytest.mark.parametrize("name", EQUIVALENT_INPUTS)
def test_all_samples_and_no_metadata_are_read(read_input, name):
    np.testing.assert_array_equal(read_input(EQUIVALENT_INPUTS[name]), SAMPLES)


INVALID_INPUTS = {
    "format is Ogg": encode_samples("OGG"),
    "format is FLAC": encode_samples("FLAC"),
    "format is AIFF": encode_samples("AIFF"),
    "format is MP3": b"ID3\x04\0\0\0\0\0\0" + encode_samples("MP3"),
    "format 0x0011 with 4 bits": make_wav(make_format(tag=0x11, bit_count=4)),
    "no 'fmt' chunk": make_wav(make_chunk(b"data", PCM)),
    "no 'data' chunk": COMPLETE_WAV[:38],
    "0 channels": make_wav(make_format(channel_count=0), make_chunk(b"data", PCM)),
    "rate is 0 Hz": make_wav(make_format(rate=0), make_chunk(b"data", PCM)),
}


@pytest.mark.parametrize("expected_message", INVALID_INPUTS)
def test_unsupported_input_is_rejected_with_its_cause(read_input, expected_message):
    with pytest.raises(DactdError, match=expected_message):
        read_input(INVALID_INPUTS[expected_message])


@pytest.mark.parametrize(
    "data", [PCM, EQUIVALENT_INPUTS["size 4 GB"], COMPLETE_WAV], ids=["raw", "streamed", "complete"]
)
def test_open_pipe_reports_a_stall_and_resumes(data):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb", buffering=0) as writer:
        blocks = PipeReader(read_descriptor, 0).read_blocks()
        for burst in (data, PCM):
            writer.write(burst)
            received = []
            while (block := next(blocks)) is not None:
                received.append(block)
            np.testing.assert_array_equal(np.concatenate(received), SAMPLES)
