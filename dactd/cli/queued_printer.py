"""Prints events from a background thread, so that a blocked standard output never blocks the service."""

import errno
import logging
import math
import os
import queue
import select
import sys
import threading
import time
from concurrent import futures

from dactd.cli.output import EventPrinter
from dactd.events import Event
from dactd.service.server import ShutdownFlag, run_in_background

MAX_QUEUED_EVENTS = 10_000
SHUTDOWN_TIMEOUT_SECONDS, REALTIME_TIMEOUT_SECONDS = 0.2, 5

log = logging.getLogger(__name__)


def _log_in_background(message: str) -> futures.Future[None]:
    """Standard error may be the same stalled pipe as standard output."""
    return run_in_background(lambda: log.error("%s", message))


class QueuedEventPrinter:
    def __init__(self, with_partials: bool, logs_all_losses: bool = False) -> None:
        """Without `logs_all_losses`, a closed pipe or a shutdown request ends the output silently, as in a filter."""
        self._printer, self._logs_all_losses = EventPrinter(input_errors_are_logged=True), logs_all_losses
        is_printed = {"level": self._printer.on_terminal, "partial": self._printer.on_terminal or with_partials}
        self.subscribed_types = frozenset(event_type for event_type in is_printed if is_printed[event_type])
        self.is_closed = self._has_write_error = False
        self._dropped_count = 0
        self._queue: queue.Queue[Event] = queue.Queue(MAX_QUEUED_EVENTS)
        threading.Thread(target=self._print_events, daemon=True).start()

    @property
    def has_failed(self) -> bool:
        return self._has_write_error or self._dropped_count > 0

    def wait_for_reader(self) -> None:
        """Block while the queue is long, so that a slow reader of standard output loses no event."""
        while self._queue.qsize() > MAX_QUEUED_EVENTS // 10:
            time.sleep(0.005)

    def apply_backpressure(self, shutdown: ShutdownFlag) -> None:
        """Wait for the reader, and request a shutdown if it has closed the pipe."""
        self.wait_for_reader()
        if self.is_closed:
            shutdown.set()

    def write_event(self, event: Event) -> None:
        if event["type"] == "level" and "level" not in self.subscribed_types:
            return
        try:
            self._queue.put_nowait(event)
        except queue.Full:
            self._dropped_count += 1
            if self._dropped_count == 1:
                _log_in_background(
                    f"Standard output is {MAX_QUEUED_EVENTS} events behind, so new events are not printed."
                )

    def _print_events(self) -> None:
        while True:
            data = self._printer.render_event(self._queue.get())
            try:
                while data and not self.is_closed:  # bypasses Python's buffer, whose lock would block the exit
                    select.select([], [sys.stdout], [])  # the descriptor may be non-blocking
                    data = data[os.write(sys.stdout.fileno(), data) :]
            except OSError as error:
                is_hangup = self._printer.on_terminal and error.errno == errno.EIO
                self.is_closed, self._has_write_error, self.subscribed_types = True, not is_hangup, frozenset()
                if not is_hangup and (self._logs_all_losses or error.errno != errno.EPIPE):
                    log.error("Cannot print the events: %s. Check the target of standard output.", error.strerror)
            self._queue.task_done()

    def drain_queue(self, shutdown: ShutdownFlag, is_realtime: bool = False) -> None:
        """Wait until the queue is empty, or only briefly after a shutdown request.

        With `is_realtime` the input cannot be read again, so the wait is bounded and unprinted events count as dropped.
        """
        start_time, timeout = time.monotonic(), REALTIME_TIMEOUT_SECONDS if is_realtime else math.inf
        while self._queue.unfinished_tasks and time.monotonic() - start_time < (
            SHUTDOWN_TIMEOUT_SECONDS if shutdown.is_set else timeout
        ):
            time.sleep(0.01)
        unprinted_count = self._dropped_count + self._queue.unfinished_tasks
        if is_realtime:
            self._dropped_count = unprinted_count
        if self._dropped_count or (unprinted_count and self._logs_all_losses):
            report = _log_in_background(f"{unprinted_count} event(s) were not printed: standard output is too slow.")
            futures.wait([report], SHUTDOWN_TIMEOUT_SECONDS)
