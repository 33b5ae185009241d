"""Expands file and directory names into input files."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dactd.audio.decoding import find_recordings
from dactd.batch.error_handler import ErrorHandler, report_errors
from dactd.errors import DactdError


@dataclass(frozen=True)
class InputFile:
    name: str  # verbatim, whereas `path` is normalized
    path: Path
    size_bytes: int
    mtime_ns: int
    is_pipe: bool


def stat_input_file(name: str) -> InputFile:
    try:
        status = os.stat(name)  # noqa: PTH116 (Path treats an empty name as ".")
    except OSError as error:
        raise DactdError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from error
    return InputFile(name, Path(name), status.st_size, status.st_mtime_ns, stat.S_ISFIFO(status.st_mode))


def _expand_directory(name: str) -> list[str]:
    if not (directory := stat_input_file(name).path).is_dir():
        return [name]
    if not (paths := find_recordings(directory)):
        raise DactdError(f"{name} contains no recordings. Pass a directory with audio files such as WAV, FLAC or MP3.")
    return [f"{name.removesuffix('/')}/{path.relative_to(directory)}" for path in paths]


def find_input_files(names: Iterable[str], on_error: ErrorHandler) -> list[InputFile]:
    input_files = []
    for name in names:
        with report_errors(on_error):
            for file_name in _expand_directory(name):
                with report_errors(on_error):
                    input_files.append(stat_input_file(file_name))
    return input_files


def to_absolute_path(name: str | Path) -> Path:
    """Resolves `..` but not symlinks, so that a tree of symlinks to recordings keeps its structure."""
    return Path(os.path.abspath(name))  # noqa: PTH100


def find_common_directory(names: Iterable[str]) -> Path:
    """The deepest directory that contains or equals each of `names`."""
    paths = map(to_absolute_path, names)
    return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
