"""Paces the playback of recordings and event logs."""

import time


class PlaybackClock:
    def __init__(self, speed: float) -> None:
        """`speed` is a multiple of real time; 0 disables pacing."""
        self._speed, self._start_time = speed, time.monotonic()

    def wait_until(self, offset_seconds: float) -> None:
        while self._speed and (delay := self._start_time + offset_seconds / self._speed - time.monotonic()) > 0:
            time.sleep(min(delay, 60))  # `sleep` overflows on very large values
