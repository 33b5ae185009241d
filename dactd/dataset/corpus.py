"""A corpus: labelled sentences as text, audio or both. docs/training.md describes the columns."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from dactd.dataset.table_reader import read_table
from dactd.errors import DactdError, format_suggestion
from dactd.features.sentence import MAX_UTTERANCE_SECONDS
from dactd.features.typed_text import normalize_line
from dactd.labels import ACT_LETTERS, ACTS, FUNCTIONS

SKIPPED_UNUSABLE, SKIPPED_MULTI_SENTENCE = "marked X", "several sentences"  # keys in the JSON output
ACT_LETTER_PATTERN = re.compile("[SOYQ]{1,2}")
INTEGER_PATTERN = re.compile(r"([0-9]{1,9})(?:[.,]0+)?")  # a spreadsheet may have added decimals


@dataclass(frozen=True)
class CorpusRow:
    number: int  # 1-based, as in a spreadsheet
    acts: tuple[str, ...]  # each counts as correct
    text: str = ""
    audio: Path | None = None
    functions: tuple[str, ...] = ()
    speaker: str = ""
    dialogue: str = ""
    fold: str = ""
    channel: int | None = None  # 1-based
    start: float = 0.0  # seconds
    end: float = math.inf


@dataclass(frozen=True)
class Corpus:
    path: Path
    rows: list[CorpusRow]
    skipped: Counter[str]  # by reason

    def make_row_error(self, row: CorpusRow, message: object) -> DactdError:
        return DactdError(f"{self.path}, row {row.number}: {message}")

    def check_audio_files(self) -> None:
        missing = [row for row in self.rows if row.audio and not row.audio.is_file()]
        if missing:
            others = f" (files of {len(missing) - 1} more rows are also missing)" if missing[1:] else ""
            hint = "Correct the row, or set --audio-dir."
            raise self.make_row_error(missing[0], f"the audio file {missing[0].audio} does not exist{others}. {hint}")


def _split_labels(cell: str) -> list[str]:
    return [re.sub(r"[\s-]+", "_", part.strip().lower()) for part in cell.split("/")]


def _parse_acts(cell: str) -> tuple[str, ...]:
    if not cell:
        raise DactdError("act is empty. Enter an act, or X to skip the row.")
    acts = []
    for label in _split_labels(re.sub(r"(?i)yes/no", "yes_no", cell)):
        if ACT_LETTER_PATTERN.fullmatch(label.upper()):
            acts += [ACT_LETTERS[letter] for letter in label.upper()]
        elif label in ACTS:
            acts.append(label)
        else:
            raise DactdError(
                f"{cell[:40]!r} is not an act. {format_suggestion(label[:40], ACTS)} S, O, Y, Q and X work too."
            )
    return tuple(dict.fromkeys(acts))


def _parse_functions(cell: str) -> tuple[str, ...]:
    labels = _split_labels(cell) if cell else []
    for label in labels:
        if label not in FUNCTIONS:
            raise DactdError(f"{cell[:40]!r} is not a function. {format_suggestion(label[:40], FUNCTIONS)}")
    return tuple(labels)


def _parse_seconds(cells: dict[str, str], column: str, default: float) -> float:
    cell = cells[column]
    try:
        if not cell or 0 <= (default := float(cell.replace(",", "."))) < math.inf:
            return default
    except ValueError:
        pass
    raise DactdError(f"{column} is {cell[:40]!r}. Write seconds, such as 12.5.")


def _parse_channel(cell: str) -> int | None:
    if not cell:
        return None
    if not (match := INTEGER_PATTERN.fullmatch(cell)) or not int(match[1]):
        raise DactdError(f"channel is {cell[:40]!r}. Enter an integer from 1, or leave it empty to downmix.")
    return int(match[1])


def _normalize_group(cell: str) -> str:
    """Two spellings of one speaker would leak between the training and test sets."""
    return unicodedata.normalize("NFKC", cell).casefold().rstrip(".")


def _parse_row(row_number: int, cells: dict[str, str], audio_dir: Path) -> CorpusRow:
    acts = _parse_acts(cells["act"])
    if not (normalize_line(cells["text"]) or cells["audio"]):
        raise DactdError("text and audio are both empty. Fill in one of them, or mark the row X.")
    start, end = _parse_seconds(cells, "start", 0), _parse_seconds(cells, "end", math.inf)
    if cells["audio"] and cells["end"] and not 0 < end - start <= MAX_UTTERANCE_SECONDS:
        raise DactdError(
            f"start is {start:g} and end is {end:g}. end must follow start by at most {MAX_UTTERANCE_SECONDS} s."
        )
    return CorpusRow(
        row_number,
        acts,
        " ".join(cells["text"].split()),
        audio_dir / cells["audio"].replace("\\", "/") if cells["audio"] else None,
        _parse_functions(cells["function"]),
        _normalize_group(cells["speaker"]),
        _normalize_group(cells["dialogue"]),
        match[1] if (match := INTEGER_PATTERN.fullmatch(cells["fold"])) else _normalize_group(cells["fold"]),
        _parse_channel(cells["channel"]),
        start,
        end,
    )


def read_corpus(path: Path, audio_dir: Path | None = None, encoding: str = "utf-8") -> Corpus:
    """Audio paths are relative to `audio_dir`, which defaults to the directory of `path`."""
    corpus, errors = Corpus(path, [], Counter()), []
    for row_number, cells in read_table(path, encoding):
        if cells["act"].upper() == "X":
            corpus.skipped[SKIPPED_UNUSABLE] += 1
        elif "|" in cells["act"] or " | " in cells["text"]:
            corpus.skipped[SKIPPED_MULTI_SENTENCE] += 1
        else:
            try:
                corpus.rows.append(_parse_row(row_number, cells, audio_dir or path.parent))
            except DactdError as error:
                errors.append((row_number, error))
                if len(errors) > 10:
                    break
    if errors:
        other_rows = ", ".join(str(row_number) for row_number, _ in errors[1:10]) + (
            " and later rows" if errors[10:] else ""
        )
        raise DactdError(
            f"{path}, row {errors[0][0]}: {errors[0][1]}" + (f" Also check row {other_rows}." if other_rows else "")
        )
    if not corpus.rows:
        raise DactdError(
            f"{path} has no usable rows ({corpus.skipped.total()} skipped). Add one labelled sentence per row."
        )
    return corpus
