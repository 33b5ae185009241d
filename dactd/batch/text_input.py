"""Labels text files line by line. Each line's event is yielded before the next line is read."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from dactd.api import Labeller
from dactd.batch.error_handler import ErrorHandler, report_errors
from dactd.errors import DactdError
from dactd.events import Event, EventSequencer, create_run_id
from dactd.features.typed_text import MAX_RAW_LINE_LENGTH
from dactd.utils.filesystem import read_bounded_lines

# Strict decoding would fail a whole buffer, with no line number, and would accept the NULs of UTF-16.
INVALID_CHARACTER = re.compile("[\0\udc80-\udcff]")


def _read_lines(name: str) -> Iterator[tuple[int, str]]:
    title, is_stdin = _get_display_name(name), name == "-"
    try:
        with open(
            0 if is_stdin else name, encoding="utf-8-sig", errors="surrogateescape", closefd=not is_stdin
        ) as file:
            for line_number, line in enumerate(read_bounded_lines(file, MAX_RAW_LINE_LENGTH, "\n"), 1):
                if INVALID_CHARACTER.search(line):
                    raise DactdError(f"{title}, line {line_number} has invalid UTF-8 or a NUL. Save it as UTF-8.")
                yield line_number, line
    except OSError as error:
        raise DactdError(f"Cannot read {title}: {error.strerror}. Check the path and its permissions.") from error


def _is_blank(line: str) -> bool:
    """Format characters count as blank, such as the BOM in the middle of concatenated files."""
    return all(character.isspace() or unicodedata.category(character) == "Cf" for character in line)


def _get_display_name(name: str) -> str:
    return "standard input" if name == "-" else name


def label_text_files(labeller: Labeller, names: Iterable[str], on_error: ErrorHandler) -> Iterator[Event]:
    """The name `-` is standard input."""
    labeller.label_text("")  # a classifier that needs audio fails once, not for each line
    sequencer = EventSequencer(create_run_id())
    for name in names:
        with report_errors(on_error):
            for line_number, line in _read_lines(name):
                try:
                    if not _is_blank(line) or len(line) > MAX_RAW_LINE_LENGTH:
                        yield sequencer.create_event(labeller.label_text(line)) | {"file": name, "line": line_number}
                except DactdError as error:
                    on_error(DactdError(f"{_get_display_name(name)}, line {line_number}: {error}"))
