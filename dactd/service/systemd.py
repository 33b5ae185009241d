"""The sd_notify protocol: readiness, watchdog and shutdown. A no-op without NOTIFY_SOCKET."""

import contextlib
import os
import socket
import time

REPORT_INTERVAL_SECONDS = 1.0


def _send_notification(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


class SystemdNotifier:
    def __init__(self) -> None:
        self._is_ready = False
        self._last_report_time = 0.0

    def report_progress(self, is_started: bool, heartbeat: float) -> None:
        """`heartbeat` is the oldest heartbeat of all workers, so a hung worker triggers the watchdog."""
        now = time.monotonic()
        if is_started and not self._is_ready:
            self._is_ready = True
            _send_notification("READY=1")
        elif now >= self._last_report_time + REPORT_INTERVAL_SECONDS and (
            heartbeat > self._last_report_time or not self._is_ready
        ):
            self._last_report_time = now
            _send_notification("WATCHDOG=1" if self._is_ready else "EXTEND_TIMEOUT_USEC=30000000")

    def report_stopping(self) -> None:
        _send_notification("STOPPING=1")
