"""Decodes audio files with FFmpeg."""

import itertools
import logging
import mmap
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import av
import numpy as np

from dactd.audio.conversion import AudioConverter
from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.audio.timeline import Timeline
from dactd.audio.truncation import is_truncated
from dactd.audio.wav_length import find_data_end
from dactd.errors import DactdError

SUFFIXES = frozenset(
    ".3gp .aac .aif .aifc .aiff .amr .au .caf .flac .m4a .mka .mkv .mov .mp2 .mp3 .mp4 .oga .ogg .opus .sph .w64 .wav "
    ".wave .weba .webm .wma".split()
)
DURATION_TOLERANCE_SECONDS = 0.25  # codec padding changes the declared duration by less than this
# These demuxers read a sample count. The others estimate from the bit rate, or report the video or one chained link.
EXACT_DURATION_FORMATS = frozenset("aiff ape au caf flac mov nistsphere tta w64 wav wv".split())
OGG_LINK_START = b"OggS\0\2"  # a page with the beginning-of-stream flag
FORMAT_HINT = "Use a format such as WAV, FLAC or MP3."

log = logging.getLogger(__name__)


def find_recordings(directory: Path) -> list[Path]:
    """The audio files under `directory`, recursively, except hidden files such as `._name.wav`."""
    paths = (path for path in directory.rglob("*") if path.suffix.lower() in SUFFIXES and not path.is_dir())
    return sorted(path for path in paths if not any(part[0] == "." for part in path.relative_to(directory).parts))


def _open_byte_range(path: Path, format_name: str, **options: str) -> av.container.InputContainer:
    """`options` has `start` or `end` for FFmpeg's subfile protocol, and any options of the demuxer."""
    return av.open(f"subfile:file:{path}", format=format_name, options={"protocol_whitelist": "subfile,file"} | options)


def _open_container(path: Path) -> av.container.InputContainer:
    if data_end := find_data_end(path):
        return _open_byte_range(path, "wav", end=str(data_end), ignore_length="1")
    # The prefix and the whitelist restrict file names and playlists to local files.
    return av.open(f"file:{path}", options={"protocol_whitelist": "file"})


@contextmanager
def _open_audio_stream(path: Path) -> Iterator[av.AudioStream]:
    try:
        container = _open_container(path)
    except OSError as error:
        raise DactdError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    except av.FFmpegError as error:
        raise DactdError(f"{path} is not audio, or its header is damaged. {FORMAT_HINT}") from error
    with container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise DactdError(f"{path} has no audio stream. {FORMAT_HINT}")
        try:
            yield container.streams.audio[0]
        except DactdError as error:
            raise DactdError(f"Cannot use {path}: {error}") from error


def count_channels(path: Path) -> int:
    with _open_audio_stream(path) as stream:
        return stream.codec_context.channels


def get_declared_duration(path: Path) -> float | None:
    """The end time in seconds according to FFmpeg, which may be an estimate."""
    with _open_audio_stream(path) as stream:
        return _get_declared_seconds(stream)


def measure_duration(path: Path) -> float:
    """The end time in seconds. The file is decoded unless its header has the exact duration."""
    with _open_audio_stream(path) as stream:
        if seconds := _get_exact_seconds(stream):
            return seconds
    return sum(map(len, read_blocks(path))) / SAMPLE_RATE


def _get_start_seconds(stream: av.AudioStream) -> float:
    """The timestamp that players show as 0:00."""
    assert isinstance(stream.container, av.container.InputContainer)
    return (stream.container.start_time or 0) / av.time_base


def _get_declared_seconds(stream: av.AudioStream) -> float | None:
    if not stream.duration or not stream.time_base:
        return None
    return float(((stream.start_time or 0) + stream.duration) * stream.time_base) - _get_start_seconds(stream)


def _get_exact_seconds(stream: av.AudioStream) -> float | None:
    has_stale_header = stream.container.name.startswith("subfile:")
    is_exact = not has_stale_header and not EXACT_DURATION_FORMATS.isdisjoint(stream.container.format.name.split(","))
    return _get_declared_seconds(stream) if is_exact else None


def _demux_packets(stream: av.AudioStream, path: Path) -> Iterator[av.Packet[av.AudioStream]]:
    """FFmpeg stops at a chained Ogg link with another rate or channel count, so the file is reopened there."""
    assert isinstance(stream.container, av.container.InputContainer)
    container, link_offset = stream.container, 0
    while True:
        packet_offset = 0
        with container if link_offset else nullcontext():
            if not container.streams.audio:
                return
            try:
                for packet in container.demux(audio=0):
                    packet_offset = max(packet_offset, packet.pos or 0)
                    yield packet
                return
            except av.error.PatchWelcomeError:
                if container.format.name != "ogg" or not path.is_file():
                    raise
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    link_offset = content.find(OGG_LINK_START, link_offset + packet_offset + 1)
                if link_offset < 0:
                    raise
        container = _open_byte_range(path, "ogg", start=str(link_offset))


def _decode_frames(stream: av.AudioStream, path: Path, errors: list[str]) -> Iterator[av.AudioFrame]:
    """Skips undecodable packets, and stores the last error message in `errors`."""
    try:
        for packet in _demux_packets(stream, path):
            try:
                yield from packet.decode()
            except av.FFmpegError as error:
                if not bytes(packet).startswith((b"ID3", b"TAG")):  # a tag between concatenated MP3 files
                    errors[:] = [str(error.strerror)]
    except av.FFmpegError as error:
        errors[:] = [str(error.strerror)]


def _convert_frames(frames: Iterator[tuple[float, av.AudioFrame]], channel: int | None) -> Iterator[FloatArray]:
    """`frames` come from a `Timeline`. Each run without a gap or a change of format has its own converter."""
    padded_count = 0
    for (padding_seconds, rate, channel_count, _), run in itertools.groupby(
        frames, lambda pair: (pair[0], pair[1].sample_rate, pair[1].layout.nb_channels, pair[1].format.name)
    ):
        converter = AudioConverter(rate, channel_count, channel)
        to_float = av.AudioResampler("flt", frame_size=rate // 2)
        while zero_count := min(round(padding_seconds * SAMPLE_RATE) - padded_count, SAMPLE_RATE // 2):
            padded_count += zero_count
            yield np.zeros(zero_count, np.float32)
        for frame in itertools.chain((frame for _, frame in run), [None]):
            for block in to_float.resample(frame):
                yield converter.convert_block(np.asarray(block.to_ndarray(), np.float32).reshape(-1, channel_count))
        yield converter.flush()


def read_blocks(path: Path, channel: int | None = None) -> Iterator[FloatArray]:
    """Decode `path` in blocks of 0.5 s, with zeros where its timestamps have a gap.

    A truncated or damaged file yields its decodable audio and logs a warning.
    """
    with _open_audio_stream(path) as stream:
        errors: list[str] = []
        timeline = Timeline(_get_start_seconds(stream))
        yield from _convert_frames(timeline.align_frames(_decode_frames(stream, path, errors)), channel)
        seconds = timeline.decoded_seconds + timeline.padding_seconds
        if errors and not seconds:
            raise DactdError(f"No audio frame can be decoded ({errors[0]}). Export the file again as WAV or FLAC.")
        is_incomplete = (_get_exact_seconds(stream) or 0) > seconds + DURATION_TOLERANCE_SECONDS
        if timeline.ignored_jump_count:
            log.warning("%s has timestamps that jump too far to be a gap; later times ignore the jump.", path)
            is_incomplete = False  # the declared duration includes the jump
        if errors or is_incomplete or is_truncated(path, stream.container.format.name):
            log.warning("%s is truncated or damaged; using the decodable %.1f s.", path, seconds)


def read_audio(path: Path, channel: int | None = None) -> FloatArray:
    return np.concatenate([np.zeros(0, np.float32), *read_blocks(path, channel)])
