"""Finds and reads annotation files, and resolves the recording of each."""

import functools
import os
import unicodedata
from pathlib import Path

from dactd.audio.decoding import SUFFIXES
from dactd.errors import DactdError
from dactd.formats.annotation import AnnotationDocument
from dactd.formats.eaf import read_eaf
from dactd.formats.textgrid import read_textgrid

READERS = {".eaf": read_eaf, ".textgrid": read_textgrid}
MAX_FILE_BYTES = 2**27


def find_annotation_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (paths := sorted(entry for entry in path.rglob("[!.]*") if entry.suffix.lower() in READERS)):
        raise DactdError(f"{path} contains no .eaf or .TextGrid files. Specify another directory.")
    return paths


def read_document(path: Path) -> AnnotationDocument:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DactdError(f"{path} is larger than 128 MB. Specify the annotation file, not the recording.")
        if not (reader := READERS.get(path.suffix.lower())):
            raise DactdError(f"{path} has neither the extension .eaf nor .TextGrid. Specify an ELAN or Praat file.")
        return reader(path)
    except OSError as error:
        raise DactdError(f"{path} is not readable ({error.strerror}). Check the path and its permissions.") from error


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _index_audio_files(directory: Path) -> dict[str, Path]:
    """Index by name and by stem. The largest file with a given stem is used, as probably the least compressed."""
    paths = [path for path in directory.glob("*") if path.suffix.lower() in SUFFIXES and path.is_file()]
    paths.sort(key=os.path.getsize)
    return {_normalize_name(name): path for path in paths for name in (path.stem, path.name)}


class AudioFileResolver:
    """Caches directory listings, which many annotation files have in common."""

    def __init__(self) -> None:
        self._get_index = functools.cache(_index_audio_files)

    def find_audio_file(self, document: AnnotationDocument, search_directories: list[Path]) -> Path | None:
        """Try `search_directories`, then the linked paths, then the directory of `document`."""
        linked_paths = document.media_paths
        names = [*(path.name for path in linked_paths), *(path.stem for path in (*linked_paths, document.path))]
        keys = list(map(_normalize_name, names))
        candidates = [
            *(self._get_index(directory).get(key) for directory in search_directories for key in keys),
            *linked_paths,
            *(self._get_index(document.path.parent).get(key) for key in keys),
        ]
        return next((path for path in candidates if path and path.is_file()), None)
