"""Reports an error in one input, so that the job continues with the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dactd.errors import DactdError

ErrorHandler = Callable[[DactdError], None]


@contextmanager
def report_errors(on_error: ErrorHandler) -> Iterator[None]:
    try:
        yield
    except DactdError as error:
        on_error(error)
