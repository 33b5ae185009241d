"""Audio from files. It applies backpressure, so no sample is dropped."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE
from dactd.errors import DactdError
from dactd.service.frame_queue import Discontinuity
from dactd.service.inputs.playback_clock import PlaybackClock
from dactd.service.stream import AudioStream

log = logging.getLogger(__name__)


def play_files(stream: AudioStream, paths: Sequence[Path], speed: float, wait_for_output: Callable[[], None]) -> bool:
    """Feed the files to `stream` at `speed` times real time. Return whether all of them were readable."""
    from dactd.audio.decoding import read_blocks

    stream.set_input_state("listening")
    all_read, chunk_size = True, FRAME_SAMPLES if speed else SAMPLE_RATE
    for path in paths:
        clock, sample_count = PlaybackClock(speed), 0
        try:
            for block in read_blocks(path):
                wait_for_output()
                for start in range(0, len(block), chunk_size):
                    sample_count += len(chunk := block[start : start + chunk_size])
                    clock.wait_until(sample_count / SAMPLE_RATE)
                    stream.push_samples(chunk, blocking=True)
        except DactdError as error:
            log.error("%s", error)
            all_read = False
        stream.mark_discontinuity(Discontinuity.NEW_RECORDING)
    return all_read
