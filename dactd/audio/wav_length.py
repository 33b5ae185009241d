"""Finds the end of the samples in a WAV file whose writer did not update the header, as after a crash."""

import itertools
import mmap
import re
from pathlib import Path

SIGNATURE_SIZE, CHUNK_HEADER_SIZE = 12, 8
MIN_STREAMED_SIZE = 0x7FFF0000  # writers that cannot seek declare 0, or about 2 or 4 GB
MAX_METADATA_SIZE = 2**24  # enough for cover art
MAX_TRAILER_CANDIDATES = 16  # samples rarely match a chunk ID, and each check may scan the whole tail
CHUNK_ID = re.compile(rb"(?!RIFF)[ -~]{4}")  # a second RIFF header starts more audio, not metadata
METADATA_ID = re.compile(rb"LIST|id3 |ID3 |cue |smpl|bext|iXML|_PMX|JUNK")
BARE_TAG = re.compile(rb"ID3[\2-\4]\0[\0\x10\x40\x80][\0-\x7f]{4}|TAG.{125}\Z", re.DOTALL)  # appended with no chunk
TRAILER_START = re.compile(METADATA_ID.pattern + b"|" + BARE_TAG.pattern, re.DOTALL)


def _read_integer(content: mmap.mmap, offset: int, byte_count: int = 4) -> int:
    return int.from_bytes(content[offset : offset + byte_count], "little")


def _is_trailer(content: mmap.mmap, offset: int) -> bool:
    """Whether only whole chunks and tags follow `offset`."""
    while offset < len(content) and not BARE_TAG.match(content, offset):
        if not CHUNK_ID.match(content, offset):
            return False
        size = _read_integer(content, offset + 4)
        offset += CHUNK_HEADER_SIZE + size
        if size % 2 and content[offset : offset + 1] == b"\0":  # some writers omit the pad byte
            offset += 1
    return offset <= len(content)


def _index_chunks(content: mmap.mmap) -> dict[bytes, int]:
    """The offset of each chunk's body, up to the `data` chunk."""
    body_offsets: dict[bytes, int] = {}
    offset = SIGNATURE_SIZE
    while b"data" not in body_offsets and CHUNK_ID.match(content, offset):
        body_offsets[content[offset : offset + 4]] = offset + CHUNK_HEADER_SIZE
        size = _read_integer(content, offset + 4)
        offset += CHUNK_HEADER_SIZE + size + size % 2
    return body_offsets


def _find_data_end(content: mmap.mmap) -> int | None:
    body_offsets = _index_chunks(content)
    if not {b"fmt ", b"data"} <= body_offsets.keys():
        return None
    start = body_offsets[b"data"]
    ds64_offset = body_offsets.get(b"ds64")
    size = _read_integer(content, ds64_offset + 8, 8) if ds64_offset else _read_integer(content, start - 4)
    declared_ends = (start + size, start + size + size % 2)
    if size and any(METADATA_ID.match(content, end) or _is_trailer(content, end) for end in declared_ends):
        return None
    matches = TRAILER_START.finditer(content, max(start, len(content) - MAX_METADATA_SIZE))
    offsets = [match.start() for match in itertools.islice(matches, MAX_TRAILER_CANDIDATES)]
    end = next((offset for offset in offsets if _is_trailer(content, offset)), len(content))
    block_align = _read_integer(content, body_offsets[b"fmt "] + 12, 2) or 1
    return end - (end - start) % block_align


def find_data_end(path: Path) -> int | None:
    """The byte offset at which the samples end. None if the header is correct, or if `path` is not a WAV file."""
    if not path.is_file():  # a pipe cannot be read twice
        return None
    with path.open("rb") as file:
        if not re.fullmatch(rb"(RIFF|RF64)....WAVE", file.read(SIGNATURE_SIZE), re.DOTALL):
            return None
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return _find_data_end(content)
