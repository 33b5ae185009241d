"""Detects truncation in formats whose duration FFmpeg estimates or derives from the file size."""

import re
import uuid
from pathlib import Path
from typing import BinaryIO

from dactd.audio.wav_length import MIN_STREAMED_SIZE

MAX_OGG_PAGE_SIZE = 65307
OGG_HEADER_SIZE, OGG_END_OF_STREAM = 27, 4
ID3_HEADER_SIZE = 10
MAX_MP3_FRAME_SIZE = 2048
MP3_BYTE_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}|VBRI.{6})(.{4})", re.DOTALL)
MAX_ASF_HEADER_SIZE = 2**16
ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le


def _is_ogg_truncated(tail: bytes) -> bool:
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < OGG_HEADER_SIZE or not page[5] & OGG_END_OF_STREAM:
        return True
    body_offset = OGG_HEADER_SIZE + page[OGG_HEADER_SIZE - 1]
    return len(page) < body_offset + sum(page[OGG_HEADER_SIZE:body_offset])


def _is_mp3_truncated(file: BinaryIO, size: int) -> bool:
    """Only a Xing, Info or VBRI header in the first frame declares a length."""
    while (header := file.read(ID3_HEADER_SIZE)).startswith(b"ID3"):
        file.seek(sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:]))), 1)
    start = file.tell() - len(header)
    match = MP3_BYTE_COUNT.search(file.read(MAX_MP3_FRAME_SIZE))
    declared_size = int.from_bytes(match[1]) if match else 0
    return declared_size > size - start + MAX_MP3_FRAME_SIZE and declared_size != size  # some writers count the ID3 tag


def _is_asf_truncated(header: bytes, size: int) -> bool:
    properties = header.partition(ASF_FILE_PROPERTIES)[2]
    return size < int.from_bytes(properties[24:32], "little")  # after the object's size and the file's id


def is_truncated(path: Path, format_name: str) -> bool:
    """`format_name` is that of FFmpeg's demuxer."""
    if not path.is_file():  # a pipe cannot be read twice
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        match format_name:
            case "ogg":
                file.seek(max(size - MAX_OGG_PAGE_SIZE, 0))
                return _is_ogg_truncated(file.read())
            case "mp3":
                return _is_mp3_truncated(file, size)
            case "asf":
                return _is_asf_truncated(file.read(MAX_ASF_HEADER_SIZE), size)
        signature, declared_size = file.read(4), int.from_bytes(file.read(4), "little")
    # The RIFF size excludes the first 8 bytes, but some writers count them.
    return signature == b"RIFF" and size < declared_size < MIN_STREAMED_SIZE
