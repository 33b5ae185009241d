"""The overwrite policy for files that a command writes on the user's request."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from dactd.errors import DactdError, UsageError
from dactd.utils.filesystem import atomic_write


def check_overwrite(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is a directory or a device. Specify a regular file.")
    if os.path.lexists(path) and not overwrite:
        raise DactdError(f"{path} exists, and is never overwritten without --overwrite. Choose another name.")


def check_output_path(path: Path, *protected_paths: Path | None, overwrite: bool) -> None:
    """Call before any long computation. `protected_paths` are never replaced, even with `overwrite`."""
    if any(other and path.resolve() == other.resolve() for other in protected_paths):
        raise UsageError(f"Writing {path} would replace another file of this command. Choose a new name.")
    check_overwrite(path, overwrite)
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise DactdError(f"Cannot write {path}: its directory is missing or read-only. Create it, or choose another.")


def write_outputs(contents: Mapping[Path, bytes], overwrite: bool, modes: Mapping[Path, int] | None = None) -> None:
    """Write all the files, or none on a full disk. A path in `modes` is created with that mode."""
    with ExitStack() as renames:
        for path, content in contents.items():
            check_overwrite(path, overwrite)  # the file may have been created since check_output_path
            temporary_path = renames.enter_context(atomic_write(path))
            try:
                mode = (modes or {}).get(path, 0o666)
                with os.fdopen(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    file.write(content)
            except OSError as error:
                raise DactdError(
                    f"Cannot write {path}: {error.strerror}. Check the directory and its free space."
                ) from error
