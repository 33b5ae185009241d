"""The bounded queue between a stream's input and its worker."""

import enum
import threading
from collections import deque

from dactd.audio.pcm import FRAME_SECONDS
from dactd.pipeline.fragments import Gap
from dactd.segmenter.vad import VadFrame

MAX_FRAMES = round(20 / FRAME_SECONDS)


class Discontinuity(enum.Enum):
    """A marker between frames that ends the sentence in progress."""

    GAP = enum.auto()  # audio is missing after it; a stream queues it as a Gap
    STALL = enum.auto()  # the input has paused, and no audio is missing
    NEW_RECORDING = enum.auto()
    END = enum.auto()


type Item = VadFrame | Gap | Discontinuity


def _create_dropout(frame: VadFrame) -> Gap:
    start, end = round(frame.index * FRAME_SECONDS, 3), round((frame.index + 1) * FRAME_SECONDS, 3)
    return Gap("dropout", end, None if frame.silence_frame_count else (start, end))


class FrameQueue:
    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()
        self._is_dropping = False
        self.dropped_frame_count = 0

    def __len__(self) -> int:
        return len(self._items)

    def wait_for_capacity(self) -> None:
        """Backpressure for input that must not be dropped."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < MAX_FRAMES // 2)

    def put(self, item: Item) -> None:
        with self._changed:
            if isinstance(item, VadFrame):
                # A full queue drops until half empty: one long gap loses fewer sentences than many short ones.
                if len(self._items) >= (MAX_FRAMES // 2 if self._is_dropping else MAX_FRAMES):
                    self.dropped_frame_count += 1
                    self._is_dropping, item = True, _create_dropout(item)
                else:
                    self._is_dropping = False
            last = self._items[-1] if self._items else None
            if isinstance(last, Gap) and isinstance(item, Gap) and last.reason == item.reason:
                self._items[-1] = last.merge_gap(item)
            elif last is not item:
                self._items.append(item)
                self._changed.notify_all()

    def get_item(self, timeout: float) -> Item | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, timeout):
                return None
            self._changed.notify_all()
            return self._items.popleft()
