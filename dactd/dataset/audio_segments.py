"""Reads the audio segment of each corpus row. Each recording is decoded once, with bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dactd.audio.decoding import read_blocks
from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.dataset.corpus import Corpus, CorpusRow
from dactd.errors import DactdError
from dactd.features.sentence import MAX_UTTERANCE_SECONDS

END_TOLERANCE_SECONDS = 0.5  # an annotation may end this long after its recording


def group_by_recording(rows: Iterable[CorpusRow]) -> dict[tuple[Path, int | None], list[CorpusRow]]:
    """Group `rows` by audio file and channel, sorted by start time."""
    recordings = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.start):
        if row.audio:
            recordings[row.audio, row.channel].append(row)
    return recordings


class _SegmentReader:
    """Reads segments from a stream of blocks. Their start times must be non-decreasing."""

    def __init__(self, path: Path, channel: int | None) -> None:
        self._path, self._blocks = path, read_blocks(path, channel)
        self._buffer: FloatArray = np.zeros(0, np.float32)  # ends at `_position`
        self._position = 0  # samples decoded

    def read_segment(self, start: float, end: float) -> FloatArray:
        first, last = round(start * SAMPLE_RATE), round(min(end, start + MAX_UTTERANCE_SECONDS + 1) * SAMPLE_RATE)
        blocks = [self._buffer]
        while self._position < last and (block := next(self._blocks, None)) is not None:
            blocks = [*blocks, block] if self._position > first else [block]
            self._position += len(block)
        buffer = np.concatenate(blocks)
        self._buffer = buffer[first - (self._position - len(buffer)) :]
        decoded_seconds = self._position / SAMPLE_RATE
        if first >= self._position or decoded_seconds + END_TOLERANCE_SECONDS < end <= start + MAX_UTTERANCE_SECONDS:
            raise DactdError(f"{self._path} ends at {decoded_seconds:.2f} s. Check start and end, which are seconds.")
        samples = self._buffer[: last - first]
        if len(samples) > MAX_UTTERANCE_SECONDS * SAMPLE_RATE + 1:
            raise DactdError(
                f"The segment of {self._path} exceeds the limit of {MAX_UTTERANCE_SECONDS} s. Set start and end."
            )
        return samples


def read_audio_segments(corpus: Corpus, rows: Iterable[CorpusRow]) -> Iterator[tuple[CorpusRow, FloatArray]]:
    for (path, channel), recording_rows in group_by_recording(rows).items():
        reader = _SegmentReader(path, channel)
        for row in recording_rows:
            try:
                yield row, reader.read_segment(row.start, row.end)
            except DactdError as error:
                raise corpus.make_row_error(row, error) from error
