"""Reads a CSV or TSV table with a header row, including spreadsheet exports."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from dactd.errors import DactdError, UsageError

COLUMNS = ("text", "audio", "act", "function", "speaker", "dialogue", "fold", "channel", "start", "end")
MAX_BYTES = 2**27
MAX_HEADER_LINE = 30  # a title or notes may precede the header


def _read_text(path: Path, encoding: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise DactdError(f"{path} is larger than 128 MB. Check the path, or use a part of the corpus.")
        return data.decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise DactdError(f"Cannot read the corpus {path}: {error.strerror}. Check the path.") from error
    except LookupError as error:
        raise UsageError(f"There is no text encoding '{encoding}'. Use one such as cp1250 or utf-16.") from error
    except UnicodeError as error:
        raise DactdError(
            f'{path} is not {encoding} text. Save it as "CSV UTF-8", or set its encoding: '
            '--encoding cp1250 for a Czech Excel\'s CSV, --encoding utf-16 for "Unicode text".'
        ) from error


def _parse_records(lines: Iterator[str] | list[str], delimiter: str) -> Iterator[list[str]]:
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield [unicodedata.normalize("NFC", cell).strip().strip("\u200b\ufeff") for cell in cells]


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The header's row number, delimiter and column names."""
    for (row_number, line), delimiter in itertools.product(
        enumerate(itertools.islice(lines, MAX_HEADER_LINE), 1), "\t;,"
    ):
        names = [name.lower() for name in next(_parse_records([line[: csv.field_size_limit()]], delimiter), [])]
        if "act" in names and ("text" in names or "audio" in names):
            if duplicates := [name for name in COLUMNS if names.count(name) > 1]:
                raise DactdError(f"{path} has two columns named '{duplicates[0]}'. Rename or remove one.")
            return row_number, delimiter, names
    raise DactdError(
        f"{path} has no header with the column 'act' and with 'text' or 'audio'. "
        "Name the columns in the first row, separated by tabs, commas or semicolons."
    )


def read_table(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each non-blank row's 1-based number and its cells, which include all of COLUMNS."""
    text = _read_text(path, encoding)
    row_number, delimiter, names = _find_header(path, io.StringIO(text, None))
    lines = itertools.islice(io.StringIO(text, None), row_number, None)
    width = max(index for index, name in enumerate(names, 1) if name)
    # A cell with a line break and then a full row of delimiters comes from an unclosed quotation mark.
    unclosed_quote_pattern = re.compile(f"\n(?:[^\n{delimiter}]*{delimiter}){{{sum(map(bool, names)) - 1}}}")
    try:
        for cells in _parse_records(lines, delimiter):
            row_number += 1
            if not any(cells) or [cell.lower() for cell in cells] == names:
                continue
            if any(unclosed_quote_pattern.search(cell) for cell in cells):
                raise DactdError(f"{path}, row {row_number}: a quotation mark is never closed. Close it or remove it.")
            if any(cells[width:]):
                raise DactdError(
                    f"{path}, row {row_number} has more cells than the header has names. "
                    f"Put a text with {delimiter!r} in double quotes, or name the column."
                )
            yield row_number, dict.fromkeys(COLUMNS, "") | dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise DactdError(
            f"{path}, row {row_number + 1}: {error}. Look for a quotation mark that is never closed."
        ) from error
