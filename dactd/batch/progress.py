"""One progress bar for all input files, in bytes, so that it also advances within a long file."""

import sys


class ProgressBar:
    """Thread-safe, and shown only if standard error is a terminal."""

    def __init__(self, total_bytes: int) -> None:
        self._progress = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            # Results bypass rich. On a terminal they clear the bar's line, and it is redrawn below them.
            self._progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._progress.add_task("Labelling", total=total_bytes or None)

    def start(self) -> None:
        """Call it after loading the recognizer, whose download has its own bars."""
        if self._progress is not None:
            self._progress.start()

    def advance(self, byte_count: float) -> None:
        if self._progress is not None:
            self._progress.advance(self._task, byte_count)

    def close(self) -> None:
        if self._progress is not None and self._progress.live.is_started:
            self._progress.stop()
