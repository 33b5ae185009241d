"""Compares decoded frames with their timestamps, to find the silence that a container leaves out."""

import itertools
from collections.abc import Iterable, Iterator

import av
import numpy as np

JITTER_SECONDS = 0.05  # a smaller difference is not padded until it accumulates
RESET_SECONDS = 1.0  # timestamps that go back by more than this start a new link of a chained stream
LOOKAHEAD_FRAMES = 100  # a jump counts only if it lasts: corrupt and jittered timestamps return within these
# The total padding is at most a constant plus a multiple of the audio, which bounds the cost of absurd timestamps.
MAX_PADDING_SECONDS, MAX_PADDING_RATIO = 3600, 10


class Timeline:
    """Never drops samples: frames that overlap are concatenated, and shorten the next gap."""

    def __init__(self, start_seconds: float) -> None:
        self.padding_seconds = 0.0
        self.decoded_seconds = 0.0
        self.ignored_jump_count = 0
        self._origin = start_seconds

    def align_frames(self, frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, with the total seconds of padding before it."""
        [entries] = itertools.tee(_measure_offsets(frames), 1)
        for offset, frame in entries:
            if offset is not None and not -RESET_SECONDS <= self._get_gap(offset) <= JITTER_SECONDS:
                [lookahead] = itertools.tee(entries, 1)
                offsets = [offset, *(next_offset for next_offset, _ in itertools.islice(lookahead, LOOKAHEAD_FRAMES))]
                self._apply_jump([self._get_gap(seconds) for seconds in offsets if seconds is not None])
            self.decoded_seconds += frame.samples / frame.sample_rate
            yield self.padding_seconds, frame

    def _get_gap(self, offset: float) -> float:
        return offset - self._origin - self.padding_seconds

    def _apply_jump(self, gaps: list[float]) -> None:
        """`gaps` are those of the current frame and of the lookahead."""
        gap = min(gaps[0], float(np.percentile(gaps, 25, method="lower")))
        if max(gaps) < -RESET_SECONDS:
            self._origin += gaps[0]
        elif self.padding_seconds + gap > MAX_PADDING_SECONDS + MAX_PADDING_RATIO * self.decoded_seconds:
            self._origin += gap
            self.ignored_jump_count += 1
        elif gap > JITTER_SECONDS:
            self.padding_seconds += gap


def _measure_offsets(frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """A frame's offset is its timestamp minus the duration of all frames before it."""
    decoded_seconds = 0.0
    for frame in frames:
        yield None if frame.time is None else frame.time - decoded_seconds, frame
        decoded_seconds += frame.samples / frame.sample_rate
