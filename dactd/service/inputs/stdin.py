"""Audio from standard input. It applies backpressure, so no sample is dropped."""

import sys
import time
from collections.abc import Callable

from dactd.audio.pipe import PipeReader
from dactd.errors import DactdError
from dactd.service.frame_queue import Discontinuity
from dactd.service.stream import AudioStream

STALL_TIMEOUT_SECONDS = 2.5  # recorders write bursts of up to 2 s


def read_stdin(stream: AudioStream, wait_for_output: Callable[[], None]) -> None:
    """Feed `stream` until EOF. `wait_for_output` blocks while the consumer of the events is behind."""
    stream.set_input_state("listening")
    reader = PipeReader(sys.stdin.fileno(), STALL_TIMEOUT_SECONDS)
    try:
        for block in reader.read_blocks():
            if block is None:
                stream.mark_discontinuity(Discontinuity.STALL)
                continue
            wait_for_output()
            stream.push_samples(block, blocking=True)
            if not reader.wait_for_data(0):  # the pipe is empty, so the input is real-time
                time.sleep(max(stream.remaining_batch_seconds, 0))
    except DactdError as error:
        raise DactdError(f"Cannot use standard input: {error}") from error
    stream.mark_discontinuity(Discontinuity.NEW_RECORDING)
