"""Reads live audio from a pipe: WAV, or else raw 16 kHz mono s16le. Each sample is yielded as soon as it arrives."""

import math
import os
import re
import select
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dactd.audio.conversion import AudioConverter
from dactd.audio.pcm import SAMPLE_RATE, FloatArray, from_pcm
from dactd.audio.wav_length import CHUNK_HEADER_SIZE, MIN_STREAMED_SIZE, SIGNATURE_SIZE
from dactd.errors import DactdError

MAX_FORMAT_SIZE, MAX_READ_SIZE = 1024, 2**16
WAV_SIGNATURE = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
CHUNK_ID = re.compile(rb"[\w ]{4}")
# An MPEG frame's sync word is not listed, because raw samples often start with it.
UNSUPPORTED_SIGNATURES = {
    "Ogg": rb"OggS\x00",
    "FLAC": rb"fLaC",
    "MP3": rb"ID3[\x02-\x04]\x00",
    "Matroska or WebM": rb"\x1a\x45\xdf\xa3",
    "MP4": rb"....ftyp",
    "AIFF": rb"FORM....AIF",
    "AU": rb"\.snd",
    "CAF": rb"caff",
    "AMR": rb"#!AMR",
    "Wave64": rb"riff\x2e\x91",
    "big-endian WAV": rb"RIFX",
}
EXTENSIBLE_TAG, SUBFORMAT_OFFSET = 0xFFFE, 24
CODECS = {  # by the format tag and the bytes in one sample
    (1, 1): "pcm_u8",
    (1, 2): "pcm_s16le",
    (1, 3): "pcm_s24le",
    (1, 4): "pcm_s32le",
    (3, 4): "pcm_f32le",
    (3, 8): "pcm_f64le",
    (6, 1): "pcm_alaw",
    (7, 1): "pcm_mulaw",
}
CONVERSION_HINT = "Convert the input: ffmpeg -i INPUT -f wav - | dactd --input -"


@dataclass(frozen=True)
class SampleFormat:
    rate: int
    channel_count: int
    block_size: int  # bytes in one sample of all channels
    decode: Callable[[bytes], FloatArray]


RAW_FORMAT = SampleFormat(SAMPLE_RATE, 1, 2, from_pcm)


def _create_decoder(codec_name: str) -> Callable[[bytes], FloatArray]:
    """Decodes interleaved samples as if they were one channel."""
    import av  # lazy import: saves memory with raw input

    codec, resampler = av.AudioCodecContext.create(codec_name, "r"), av.AudioResampler("flt")
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.layout = SAMPLE_RATE, "mono"  # nothing is resampled, so the rate is arbitrary

    def decode(data: bytes) -> FloatArray:
        blocks = [block for frame in codec.decode(av.Packet(data)) for block in resampler.resample(frame)]
        return np.concatenate([block.to_ndarray()[0] for block in blocks], dtype=np.float32)

    return decode


def _parse_format_chunk(body: bytes) -> SampleFormat:
    body = body.ljust(SUBFORMAT_OFFSET + 2, b"\0")
    tag, channel_count, rate, _, _, bit_count = struct.unpack_from("<HHIIHH", body)
    if tag == EXTENSIBLE_TAG:
        (tag,) = struct.unpack_from("<H", body, SUBFORMAT_OFFSET)
    sample_size = math.ceil(bit_count / 8)
    if (tag, sample_size) not in CODECS:
        raise DactdError(f"The WAV format {tag:#06x} with {bit_count} bits is not supported. {CONVERSION_HINT}")
    return SampleFormat(rate, channel_count, channel_count * sample_size, _create_decoder(CODECS[tag, sample_size]))


class PipeReader:
    def __init__(self, descriptor: int, stall_timeout: float) -> None:
        self._descriptor, self._stall_timeout = descriptor, stall_timeout
        self._buffer = b""
        self._position = 0  # of the buffer's first byte in the input

    def wait_for_data(self, timeout: float | None) -> bool:
        """True also at the end of the input."""
        return bool(select.select([self._descriptor], [], [], timeout)[0])

    def read_blocks(self) -> Iterator[FloatArray | None]:
        """16 kHz mono blocks of at most about 0.5 s, and one None for each stall of `stall_timeout` seconds."""
        signature = self._peek(SIGNATURE_SIZE)
        for name, pattern in UNSUPPORTED_SIGNATURES.items():
            if re.match(pattern, signature, re.DOTALL):
                raise DactdError(f"The format is {name}, not WAV or raw s16le. {CONVERSION_HINT}")
        sample_format = RAW_FORMAT
        while WAV_SIGNATURE.match(self._peek(SIGNATURE_SIZE)):
            riff_end = self._position + CHUNK_HEADER_SIZE + self._read_chunk_header()[1]
            self._read(4)
            sample_format, data_size = self._read_until_data()
            if not 0 < data_size < MIN_STREAMED_SIZE:
                break
            yield from self._read_samples(sample_format, self._position + data_size)
            self._skip_trailing_chunks(data_size, riff_end)
            if not self.wait_for_data(self._stall_timeout):
                yield None
        # All of a raw or streamed input, or the samples that a WAV header did not count.
        yield from self._read_samples(sample_format, math.inf)

    def _read_until_data(self) -> tuple[SampleFormat, int]:
        """The sample format, and the declared size of the samples in bytes."""
        sample_format = None
        while True:
            chunk_id, size = self._read_chunk_header()
            if chunk_id == b"data" and sample_format:
                return sample_format, size
            if chunk_id == b"data" or not chunk_id:
                missing_id = "data" if sample_format else "fmt"
                raise DactdError(f"The WAV header has no '{missing_id}' chunk. {CONVERSION_HINT}")
            body = self._read(min(size, MAX_FORMAT_SIZE))
            self._skip(size - len(body) + size % 2)
            if chunk_id == b"fmt ":
                sample_format = _parse_format_chunk(body)

    def _skip_trailing_chunks(self, data_size: int, riff_end: int) -> None:
        """Skip metadata after the samples. Some writers count 8 bytes too many in `riff_end`, or omit the padding."""
        size = data_size
        while self._position < riff_end and self.wait_for_data(self._stall_timeout):
            self._skip(size % 2 if self._peek(1) == b"\0" else 0)
            if self._position + CHUNK_HEADER_SIZE >= riff_end or not CHUNK_ID.match(self._peek(CHUNK_HEADER_SIZE)):
                return
            size = self._read_chunk_header()[1]
            self._skip(size)

    def _read_samples(self, sample_format: SampleFormat, end_position: float) -> Iterator[FloatArray | None]:
        rate, channel_count, block_size = sample_format.rate, sample_format.channel_count, sample_format.block_size
        converter = AudioConverter(rate, channel_count)
        while (size := int(min(end_position - self._position, rate // 2 * block_size))) >= block_size:
            if len(self._buffer) < block_size:
                if not self.wait_for_data(self._stall_timeout):
                    yield converter.flush()
                    yield None
                    converter = AudioConverter(rate, channel_count)
                if not self._fill_buffer(size - len(self._buffer)):
                    break
            if data := self._read(min(size, len(self._buffer)) // block_size * block_size):
                yield converter.convert_block(sample_format.decode(data).reshape(-1, channel_count))
        yield converter.flush()

    def _read_chunk_header(self) -> tuple[bytes, int]:
        """The ID is empty at the end of the input."""
        header = self._read(CHUNK_HEADER_SIZE)
        return header[:4], int.from_bytes(header[4:], "little")

    def _fill_buffer(self, max_size: int) -> bool:
        """False at the end of the input."""
        self.wait_for_data(None)  # the descriptor may be non-blocking
        self._buffer += (data := os.read(self._descriptor, max_size))
        return bool(data)

    def _peek(self, size: int) -> bytes:
        while len(self._buffer) < size and self._fill_buffer(size - len(self._buffer)):
            pass
        return self._buffer[:size]

    def _read(self, size: int) -> bytes:
        data = self._peek(size)
        self._buffer, self._position = self._buffer[size:], self._position + len(data)
        return data

    def _skip(self, size: int) -> None:
        while size and (data := self._read(min(size, MAX_READ_SIZE))):
            size -= len(data)
