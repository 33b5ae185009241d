"""The task that a Dask worker runs for each input file."""

import functools
import logging
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from dactd.api import Labeller
from dactd.batch.file_labelling import label_file
from dactd.batch.file_result import FileResult
from dactd.batch.fingerprint import compute_pipeline_fingerprint
from dactd.batch.input_files import InputFile
from dactd.batch.job_settings import JobSettings
from dactd.errors import DactdError, UsageError, import_extra
from dactd.transport.access import is_loopback_host
from dactd.utils.filesystem import Cache

TLS_SCHEMES = ("tls", "wss")

_load_lock = threading.Lock()


@dataclass(frozen=True)
class WorkerSettings:
    job: JobSettings  # with absolute paths
    uses_default_cache: bool  # the default directory differs between machines
    fingerprint: str  # the client's, which the worker's models must match


def require_private_address(role: str, address: str) -> None:
    """Dask's TLS authenticates both ends, and does not connect without a CA and a certificate."""
    addressing = import_extra("distributed.comm.addressing", "dask")
    scheme, location = addressing.parse_address(address)
    if scheme not in TLS_SCHEMES and not is_loopback_host(addressing.parse_host_port(location, 0)[0]):
        raise UsageError(
            f"The {role} {address} would send transcripts over the network unencrypted. "
            "Use tls:// addresses, with certificates in Dask's configuration, or add --insecure."
        )


@functools.lru_cache(maxsize=1)
def _load_labeller(settings: WorkerSettings) -> Labeller:
    job = settings.job
    if settings.uses_default_cache:
        job = replace(job, cache=Cache(offline=job.cache.offline))
    if compute_pipeline_fingerprint(job.load_settings()) != settings.fingerprint:
        raise DactdError("its dactd version or its models differ from the client's. Install the same on every machine.")
    labeller = job.create_labeller(workers=1)
    _ = labeller.components  # loaded under the lock, so that the worker's threads share one recognizer
    return labeller


class _WarningCollector(logging.Handler):
    """Collects the current thread's warnings for the client, which does not see the worker's log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread_id = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread_id:
            self.messages.append(record.getMessage())


def label_on_worker(input_file: InputFile, absolute_path: Path, settings: WorkerSettings) -> FileResult:
    """Raises DactdError, which ends the job, if the worker's addresses or models are unacceptable."""
    if not settings.job.insecure:
        # A worker can join from another machine at any time, even if the client reaches the scheduler on loopback.
        worker = import_extra("distributed", "dask").get_worker()
        require_private_address("worker", worker.contact_address)
        require_private_address("worker's scheduler", worker.scheduler.address)
    try:
        with _load_lock:
            labeller = _load_labeller(settings)
    except DactdError as error:
        raise DactdError(f"A worker cannot start: {error}") from error
    log, collector = logging.getLogger("dactd"), _WarningCollector()
    log.addHandler(collector)
    try:
        result = label_file(labeller, replace(input_file, path=absolute_path), settings.job.mode)
        acts = list(result.acts)
    finally:
        log.removeHandler(collector)
    return replace(result, input_file=input_file, acts=acts, warnings=collector.messages)
