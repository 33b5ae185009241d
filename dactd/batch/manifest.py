"""Records what dactd wrote in an output directory, to distinguish its own results from other files."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import xxhash

from dactd.errors import DactdError
from dactd.utils.filesystem import atomic_write, compute_checksum

MANIFEST_FILE_NAME = ".dactd-receipts"


class OutputManifest:
    """One line per output file. For each of its keys, the line has a hash of the relative path, content and key."""

    def __init__(self, output_directory: Path, file: BinaryIO) -> None:
        self._output_directory, self._file = output_directory, file
        file.seek(0)
        self._hashes = set(file.read().split())

    def has_entry(self, path: Path, keys: Iterable[str]) -> bool:
        """Whether `path` has the content that dactd wrote to it with one of `keys`."""
        try:
            return path.is_file() and not self._hashes.isdisjoint(self._compute_hashes(path, path, keys))
        except OSError as error:
            raise DactdError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error

    def write_file(self, path: Path, content: bytes, keys: Iterable[str]) -> None:
        """The entry is synced first: after a kill, an entry without its file is harmless, but not the reverse."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as temporary_path:
                temporary_path.write_bytes(content)
                # The leading newline terminates a partially written line.
                line = b"\n" + b" ".join(self._compute_hashes(path, temporary_path, keys))
                while line:  # on a full disk, a short write precedes the error
                    line = line[self._file.write(line) :]
                os.fsync(self._file.fileno())
        except OSError as error:
            raise DactdError(f"Cannot write {path}: {error.strerror}. Check the permissions and free space.") from error

    def _compute_hashes(self, path: Path, content_path: Path, keys: Iterable[str]) -> list[bytes]:
        prefix = f"{path.relative_to(self._output_directory)}\0{compute_checksum(content_path)}\0"
        return [xxhash.xxh3_128_hexdigest(os.fsencode(prefix + key)).encode() for key in keys]


@contextmanager
def open_manifest(output_directory: Path) -> Iterator[OutputManifest]:
    """Locks `output_directory` against other runs. The kernel releases the lock of a killed process."""
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        file = (output_directory / MANIFEST_FILE_NAME).open("a+b", buffering=0)
    except OSError as error:
        raise DactdError(
            f"Cannot write into {output_directory}: {error.strerror}. Use a writable directory."
        ) from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise DactdError(
                f"Another dactd is writing into {output_directory}. Wait for it, or use another directory."
            ) from error
        yield OutputManifest(output_directory, file)
