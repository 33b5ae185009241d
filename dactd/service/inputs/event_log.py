"""Replays the output of `dactd listen` or `dactd label` with its original timing."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dactd.errors import DactdError
from dactd.events import MAX_MESSAGE_BYTES, ActEvent, Event, EventHeader, MalformedEventError, decode_event
from dactd.service.inputs.playback_clock import PlaybackClock
from dactd.utils.filesystem import read_bounded_lines

EVENT_LOG_SUFFIXES = (".jsonl", ".ndjson", ".json", ".log")

log = logging.getLogger(__name__)


def is_event_log(path: Path) -> bool:
    return path.suffix.lower() in EVENT_LOG_SUFFIXES


def read_events(path: Path) -> Iterator[EventHeader]:
    """Yield every valid event, then raise DactdError if any line was invalid."""
    line_number, error_count, first_error = 0, 0, ""
    try:
        with path.open("rb") as file:
            for line_number, line in enumerate(read_bounded_lines(file, MAX_MESSAGE_BYTES, b"\n"), 1):
                try:
                    if line := line.strip():
                        yield decode_event([b"", line], "")
                except MalformedEventError as error:
                    error_count, first_error = error_count + 1, first_error or f"line {line_number}: {error}"
    except OSError as error:
        raise DactdError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if not line_number:
        raise DactdError(f"{path} is empty. Record it with `dactd listen` while a service is running.")
    if error_count:
        raise DactdError(f"{path}: skipped {error_count} line(s) ({first_error}). Use the output of `dactd listen`.")


def play_event_logs(
    emit: Callable[[str, Event], None], paths: Sequence[Path], speed: float, wait_for_output: Callable[[], None]
) -> bool:
    """Return whether every line was valid."""
    all_read = True
    for path in paths:
        clock, origin, current_file = PlaybackClock(speed), math.inf, None
        try:
            for event in read_events(path):
                # `label` does not run in real time, so its events are paced by their `end` in the current_file.
                file, timestamp = None, event.time
                if isinstance(event, ActEvent) and "file" in event.raw:
                    file, timestamp = event.raw["file"], event.end
                if timestamp < origin or file != current_file:
                    clock, origin, current_file = PlaybackClock(speed), 0 if file else timestamp, file
                clock.wait_until(timestamp - origin)
                wait_for_output()
                emit(event.stream, event.raw)
        except DactdError as error:
            log.error("%s", error)
            all_read = False
    return all_read
