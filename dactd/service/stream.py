"""A named audio stream: runs the VAD on its samples, queues the frames and tracks its state."""

import logging
import threading
import time
from collections.abc import Callable

import numpy as np

from dactd import __version__
from dactd.audio.pcm import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE, SILENT_DBFS, FloatArray
from dactd.events import AudioLevel, Payload, RejectionReason, State, StreamStatus
from dactd.pipeline.fragments import Gap
from dactd.segmenter.sentence_segmenter import MIN_VOICE_FRAMES, get_max_pause_frames
from dactd.segmenter.vad import VadFrame, VoiceActivityDetector
from dactd.service.frame_queue import Discontinuity, FrameQueue
from dactd.service.worker import StreamWorker
from dactd.settings import Settings

LEVELS_PER_SECOND = 20

log = logging.getLogger(__name__)


class AudioStream:
    """Thread-safe."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        emit: Callable[[Payload], None],
        is_subscribed: Callable[[str], bool],
    ) -> None:
        self.name, self._settings, self._emit, self._is_subscribed = name, settings, emit, is_subscribed
        self.frame_queue = FrameQueue()
        self.worker = StreamWorker(self.frame_queue, emit, is_subscribed)
        self._detector = VoiceActivityDetector(settings.segmenter)
        self._max_pause_frames = get_max_pause_frames(settings.segmenter)
        self._pending_blocks: list[FloatArray] = []
        self._is_silent = False
        self._lock = threading.RLock()
        self._input_state: tuple[State, str] = ("starting", "loading the models")
        self._published_state: tuple[str, str] | None = None
        self._muted_until = self._lost_seconds = 0.0
        self._peak_dbfs = SILENT_DBFS
        self._is_closed = self._was_muted = False

    def push_samples(self, samples: FloatArray, blocking: bool = False) -> None:
        """With `blocking`, wait for queue capacity; otherwise a full queue drops frames."""
        if blocking:
            self.frame_queue.wait_for_capacity()
        with self._lock:
            if self._is_closed:
                return
            is_muted = self._is_muted()
            if self._was_muted and not is_muted:
                self._enqueue_gap("mute")
            self._was_muted = is_muted
            # Muted samples become zeros, which keep the stream's clock running.
            self._pending_blocks.append(np.zeros_like(samples) if is_muted else samples)
            if self.remaining_batch_seconds <= 0:
                self._run_vad()

    @property
    def remaining_batch_seconds(self) -> float:
        """Silence is processed in batches to save CPU time. A batch is too short to delay an event."""
        batch_size = MIN_VOICE_FRAMES * FRAME_SAMPLES if self._is_silent and not self._is_subscribed("level") else 0
        return (batch_size - sum(map(len, self._pending_blocks))) / SAMPLE_RATE

    def _run_vad(self) -> None:
        if self._pending_blocks:
            self._enqueue_frames(self._detector.push(np.concatenate(self._pending_blocks)))
            self._pending_blocks.clear()

    def _enqueue_frames(self, frames: list[VadFrame]) -> None:
        for frame in frames:
            self._is_silent = frame.silence_frame_count > self._max_pause_frames
            if not self._is_silent:
                self.frame_queue.put(frame)
            self._peak_dbfs = max(self._peak_dbfs, frame.dbfs)
            if (frame.index + 1) * FRAME_SAMPLES * LEVELS_PER_SECOND % SAMPLE_RATE < FRAME_SAMPLES * LEVELS_PER_SECOND:
                if self._is_subscribed("level"):
                    self._emit(AudioLevel(round(min(self._peak_dbfs, 0.0), 1)))
                self._peak_dbfs = SILENT_DBFS

    def _enqueue_gap(self, reason: RejectionReason, missing_seconds: float = 0) -> None:
        self._run_vad()
        self._detector.skip_samples(round(missing_seconds * SAMPLE_RATE))
        self.frame_queue.put(Gap(reason, self._detector.index * FRAME_SECONDS))

    def mark_discontinuity(self, discontinuity: Discontinuity) -> None:
        """End the sentence in progress. Only a GAP rejects it, and only a new recording resets the noise floor."""
        with self._lock:
            if self._is_closed:
                return
            if discontinuity is Discontinuity.GAP:
                self._enqueue_gap("dropout")
                return
            self._run_vad()
            if discontinuity is Discontinuity.STALL:
                self._detector.skip_samples(0)
            else:
                self._enqueue_frames(self._detector.flush())
                self._detector = VoiceActivityDetector(self._settings.segmenter, self._detector.index)
            self.frame_queue.put(discontinuity)

    def report_lost_audio(self, seconds: float) -> None:
        """Report audio that is missing before the next samples, as a dropout that advances the stream's clock."""
        with self._lock:
            if seconds > 0 and not self._is_closed:
                self._lost_seconds += seconds
                self._enqueue_gap("dropout", seconds)

    def set_input_state(self, state: State, reason: str = "") -> None:
        with self._lock:
            if self._is_closed or (state, reason) == self._input_state:
                return
            previous_state, self._input_state = self._input_state[0], (state, reason)
            self.publish_status()
        # Outside the lock, since writing to standard error may block.
        if state == "no_input":
            log.warning("%s", reason)
        elif previous_state == "no_input":
            log.info("The stream '%s' is listening again.", self.name)

    def set_mute(self, seconds: float) -> None:
        """Mute for `seconds`; 0 unmutes."""
        with self._lock:
            if seconds and not self._is_muted():
                self._enqueue_gap("mute")
            self._muted_until = time.monotonic() + seconds
            self.publish_status()

    def _is_muted(self) -> bool:
        return time.monotonic() < self._muted_until

    def close(self) -> None:
        with self._lock:
            self.mark_discontinuity(Discontinuity.END)
            self._is_closed = True

    def publish_stopping(self) -> None:
        with self._lock:
            self._input_state = "stopping", ""
            self.publish_status()

    def get_status(self) -> StreamStatus:
        with self._lock:
            state, reason = self._input_state
            lost_seconds = round(self._lost_seconds + self.frame_queue.dropped_frame_count * FRAME_SECONDS, 2)
            if state == "listening" and self._is_muted():
                state, reason = "muted", ""
            return StreamStatus(state, reason, lost_seconds, __version__, self._settings.classifier.model.stem)

    def publish_status(self, force: bool = False) -> None:
        """Emit the status if its state or reason has changed, or with `force`."""
        with self._lock:
            status = self.get_status()
            if force or (status.state, status.reason) != self._published_state:
                self._published_state = (status.state, status.reason)
                self._emit(status)
