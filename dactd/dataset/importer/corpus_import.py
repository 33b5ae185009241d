"""Converts annotation files to the rows of a corpus table."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dactd.audio.decoding import measure_duration
from dactd.dataset.importer.alignment import ImportStatistics, align_tags
from dactd.dataset.importer.discovery import AudioFileResolver, find_annotation_files, read_document
from dactd.dataset.importer.tag_map import TagMap
from dactd.dataset.importer.tier_selection import EXPORTED_TIERS, TierSelection, select_speaker_tiers
from dactd.errors import DactdError
from dactd.formats import csv
from dactd.utils.progress import track_progress

log = logging.getLogger(__name__)


class ImportedRow(NamedTuple):
    """The field names are the column names of the table."""

    audio: str
    dialogue: str
    speaker: str
    channel: int | None
    start: float
    end: float
    act: str
    function: str
    text: str


@dataclass(frozen=True)
class ImportResult:
    rows: list[ImportedRow] = field(default_factory=list)
    statistics: ImportStatistics = field(default_factory=ImportStatistics)
    errors: dict[Path, DactdError] = field(default_factory=dict)  # by skipped file or directory


def _format_audio_path(path: Path, output_directory: Path | None) -> str:
    path = path.parent.resolve() / path.name
    cell = os.path.relpath(path, output_directory.resolve()) if output_directory else str(path)
    # The prefix protects the cell from formula escaping and whitespace stripping.
    return f"./{cell}" if csv.FORMULA_START.match(cell) or cell.startswith(" ") else cell


def import_annotations(
    paths: Iterable[Path],
    root_directory: Path,
    *,
    tier_selections: Sequence[TierSelection] = EXPORTED_TIERS,
    tag_map: TagMap | None = None,
    audio_directory: Path | None = None,
    output_directory: Path | None = None,
) -> ImportResult:
    """Import the files and directories in `paths`. An invalid one is skipped and recorded in `errors`.

    The `dialogue` column is relative to `root_directory`. The `audio` column is relative to `output_directory`,
    or absolute if that is None.
    """
    if audio_directory and not audio_directory.is_dir():
        raise DactdError(f"--audio-dir {audio_directory} is not a directory. Specify the directory of the recordings.")
    result, resolver, tags = ImportResult(), AudioFileResolver(), tag_map or TagMap()

    def import_file(path: Path, relative_path: Path) -> Iterator[ImportedRow]:
        document = read_document(path)
        speakers = list(select_speaker_tiers(document, tier_selections))
        search_directories = [audio_directory / relative_path.parent, audio_directory] if audio_directory else []
        if audio_path := resolver.find_audio_file(document, search_directories):
            audio, duration = _format_audio_path(audio_path, output_directory), measure_duration(audio_path)
        else:
            audio, duration = "", None
            log.warning("Found no recording for %s, so its rows have only text. Set --audio-dir.", path)
        dialogue = str(relative_path.with_suffix(""))
        pairs = [
            (sentence, speaker)
            for speaker in speakers
            for sentence in align_tags(speaker, tags, duration, result.statistics)
        ]
        for sentence, speaker in sorted(pairs, key=lambda pair: pair[0].start):
            start, end = round(sentence.start, 6), round(sentence.end, 6)
            labels = (sentence.act, sentence.function, sentence.text)
            yield ImportedRow(audio, dialogue, speaker.name, speaker.channel, start, end, *labels)

    files: dict[Path, Path] = {}  # keyed by relative path, so that a file given twice is imported once
    for path in paths:
        try:
            files |= {Path(os.path.relpath(file, root_directory)): file for file in find_annotation_files(path)}
        except DactdError as error:
            result.errors[path] = error
    for relative_path, path in track_progress(files.items(), "Importing", len(files)):
        try:
            result.rows.extend(import_file(path, relative_path))
        except DactdError as error:
            result.errors[path] = error
    return result


def format_table(rows: Iterable[ImportedRow], delimiter: str = "\t") -> bytes:
    return csv.format_header(ImportedRow._fields, delimiter) + b"".join(csv.format_row(row, delimiter) for row in rows)
