"""The cache directory, asset paths, checksums, bounded reads and atomic writes."""

import glob
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import IO

import platformdirs
import xxhash


@dataclass(frozen=True)
class Cache:
    """`folder` is the directory for downloaded and exported models. `offline` forbids downloads."""

    folder: Path = field(default_factory=lambda: platformdirs.user_cache_path("dactd"))
    offline: bool = False

    @property
    def download_directory(self) -> Path:
        return self.folder / "downloads"


def get_asset_path(name: str) -> Path:
    return Path(str(resources.files("dactd.assets") / name))


def compute_checksum(path: Path) -> str:
    """A fast, non-cryptographic checksum: it detects corruption, but not tampering."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def compute_directory_checksum(directory: Path) -> str:
    names = glob.glob("**", root_dir=directory, recursive=True)  # noqa: PTH207 (rglob skips symlinked directories)
    paths = (directory / name for name in sorted(names))
    return xxhash.xxh3_64_hexdigest("".join(compute_checksum(path) for path in paths if path.is_file()).encode())


def read_bounded_lines[Line: (bytes, str)](file: IO[Line], limit: int, newline: Line) -> Iterator[Line]:
    """A line longer than `limit` is truncated to `limit + 1`, and the remainder is skipped without buffering it."""
    while line := file.readline(limit + 1):
        yield line.removesuffix(newline)
        while line and not line.endswith(newline):
            line = file.readline(limit)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path in the same directory, which replaces `path` only if the block succeeds."""
    temporary_path = path.with_name(f".dactd-{secrets.token_hex(4)}.part")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
