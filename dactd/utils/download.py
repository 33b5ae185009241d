"""Resumable, verified downloads, and atomic creation of cache directories."""

import errno
import hashlib
import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from dactd.errors import DactdError
from dactd.utils.filesystem import Cache
from dactd.utils.progress import track_progress

if TYPE_CHECKING:
    import httpx2

CONNECT_TIMEOUT_SECONDS = 30
READ_TIMEOUT_SECONDS = 300  # a caching proxy may fetch the whole file before it responds
RETRY_INTERVAL_SECONDS = 2
MAX_OUTAGE_SECONDS = 120
CHUNK_BYTES = 2**16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    accepted_digests: tuple[str, ...]

    def matches(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, self.algorithm).hexdigest() in self.accepted_digests


@contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    try:
        acquired_lock = lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process, which is preparing %s.", path.name)
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield


def ensure_directory(
    directory: Path, build: Callable[[Path], None], is_complete: Callable[[Path], bool] = Path.is_dir
) -> Path:
    """Unless `directory` is complete, one process calls `build` on an empty temporary directory, which replaces it."""
    if is_complete(directory):
        return directory
    with _hold_lock(directory):
        if not is_complete(directory):
            temporary_directory = Path(f"{directory}.part")
            shutil.rmtree(temporary_directory, ignore_errors=True)  # left by a killed process
            temporary_directory.mkdir()
            try:
                build(temporary_directory)
                shutil.rmtree(directory, ignore_errors=True)
                temporary_directory.rename(directory)
            finally:
                shutil.rmtree(temporary_directory, ignore_errors=True)
    return directory


@contextmanager
def report_download(cache: Cache, description: str, alternative: str) -> Iterator[None]:
    """Enforce `cache.offline`, and convert any exception to DactdError. `alternative` says how to use a local copy."""
    if cache.offline:
        raise DactdError(
            f"{description} is not in {cache.folder}, and --offline forbids the download. "
            f"Run `dactd prepare` with this pipeline and a network, or {alternative}."
        )
    log.info("Downloading %s. This happens once.", description)
    try:
        yield
    except Exception as error:  # the failures of HTTP clients, archives and Stanza have no common base class
        raise DactdError(
            f"Cannot download {description}: {_describe_error(error)}. Check the network and the free space in "
            f"{cache.folder} and run the command again to resume, or {alternative}."
        ) from error


def _describe_error(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def download_file(url: str, path: Path, checksum: Checksum | None, headers: Mapping[str, str] | None = None) -> Path:
    """Download `url` unless `path` exists. The data stays in `PATH.part` until it is verified, so a later run resumes.

    With no `checksum`, the caller validates the file, and deletes it if it is invalid.
    """
    partial_path = Path(f"{path}.part")
    with _hold_lock(path):
        while not path.exists():
            is_resumed = partial_path.exists()
            _download_with_retries(url, partial_path, headers or {})
            if checksum is None or checksum.matches(partial_path):
                partial_path.replace(path)
            else:
                partial_path.unlink()
                if not is_resumed:
                    raise ValueError(f"{path.name} has a wrong {checksum.algorithm} checksum")
                log.warning("The partial download of %s was damaged; restarting it.", path.name)
    return path


def _download_with_retries(url: str, partial_path: Path, headers: Mapping[str, str]) -> None:
    import httpx2

    timeout = httpx2.Timeout(READ_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS)
    # Byte ranges count the encoded content, so it must not be compressed.
    request_headers = {**headers, "Accept-Encoding": "identity"}
    max_size, deadline = 0, None
    with httpx2.Client(headers=request_headers, timeout=timeout, follow_redirects=True) as client:
        while True:
            try:
                return _append_remainder(client, url, partial_path)
            except (httpx2.TransportError, httpx2.HTTPStatusError) as error:
                if deadline is None and not _is_transient(error):
                    raise
                size = _get_size(partial_path)
                if deadline is None or size > max_size:
                    max_size, deadline = size, time.monotonic() + MAX_OUTAGE_SECONDS
                    log.warning("The download was interrupted: %s. Retrying.", _describe_error(error))
                elif time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_INTERVAL_SECONDS)


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_transient(error: Exception) -> bool:
    """Applies only to the first attempt, so that a missing network or a wrong URL fails immediately."""
    import httpx2

    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == HTTPStatus.TOO_MANY_REQUESTS
    return isinstance(error, httpx2.ReadTimeout | httpx2.ReadError | httpx2.RemoteProtocolError)


def _append_remainder(client: httpx2.Client, url: str, partial_path: Path) -> None:
    offset = _get_size(partial_path)
    with client.stream("GET", url, headers={"Range": f"bytes={offset}-"} if offset else {}) as response:
        if offset and response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:
            return  # the previous run ended between the last byte and the verification
        response.raise_for_status()
        # A server may ignore Range, and send the whole file.
        with partial_path.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            remaining_bytes = int(response.headers.get("Content-Length", 0))
            if remaining_bytes > shutil.disk_usage(partial_path).free:
                raise OSError(errno.ENOSPC, f"Not enough free disk space for {remaining_bytes / 1e6:.0f} MB")
            chunk_count = math.ceil(remaining_bytes / CHUNK_BYTES) or None
            file.writelines(track_progress(response.iter_bytes(CHUNK_BYTES), partial_path.stem, chunk_count))
