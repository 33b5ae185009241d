"""Runs one stream's pipeline on its own thread."""

import logging
import time
import traceback
from collections.abc import Callable

from dactd.errors import DactdError
from dactd.events import DialogueAct, Payload
from dactd.pipeline.components import PipelineComponents
from dactd.pipeline.fragments import Gap
from dactd.pipeline.streaming import StreamingPipeline
from dactd.segmenter.vad import VadFrame
from dactd.service.frame_queue import Discontinuity, FrameQueue

HEARTBEAT_SECONDS = 0.5
MAX_CONSECUTIVE_ERRORS = 3

log = logging.getLogger(__name__)


class StreamWorker:
    def __init__(
        self, frames: FrameQueue, emit: Callable[[Payload], None], is_subscribed: Callable[[str], bool]
    ) -> None:
        self._frames, self._emit, self._is_subscribed = frames, emit, is_subscribed
        self._error_count = 0  # since the latest act
        self.heartbeat = time.monotonic()

    def run(self, components: PipelineComponents) -> None:
        """Raises DactdError after MAX_CONSECUTIVE_ERRORS sentences have failed with no act between them."""
        pipeline = StreamingPipeline(components, self._count_error)
        while True:
            item = self._frames.get_item(HEARTBEAT_SECONDS)
            self.heartbeat = time.monotonic()
            if item is None:
                continue
            gap = item if isinstance(item, Gap) else None
            for payload in pipeline.push(item) if isinstance(item, VadFrame) else pipeline.flush(gap):
                self._emit(payload)
                if isinstance(payload, DialogueAct):
                    self._error_count = 0
            if self._error_count >= MAX_CONSECUTIVE_ERRORS:
                raise DactdError(
                    f"Stopping after {self._error_count} consecutive sentences failed. "
                    "Run `dactd doctor`, and report the errors above."
                )
            if item is Discontinuity.END:
                return
            if item is Discontinuity.NEW_RECORDING:
                pipeline = StreamingPipeline(components, self._count_error)
            # A queued frame may end the sentence, and a partial must not delay its act.
            if not len(self._frames) and self._is_subscribed("partial"):
                self._emit_partial(pipeline)

    def _emit_partial(self, pipeline: StreamingPipeline) -> None:
        try:
            if partial := pipeline.get_partial():
                self._emit(partial)
        except Exception as error:
            _log_error("partial", error)

    def _count_error(self, error: Exception) -> None:
        self._error_count += 1
        _log_error("sentence", error)


def _log_error(skipped_item: str, error: Exception) -> None:
    # The exception's message could quote the speech, so only its type and location are logged.
    location = traceback.extract_tb(error.__traceback__)[-1]
    log.error("Skipped a %s: %s at %s:%s.", skipped_item, type(error).__name__, location.filename, location.lineno)
