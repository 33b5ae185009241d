"""Progress bars on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterable, Iterator


def track_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    # Results are printed above the bar only when they go to the same terminal.
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        yield from progress.track(items, total=total, description=description)
