"""Labels files on a Dask cluster. Dask reschedules the tasks of a worker that dies."""

import logging
from collections.abc import Generator, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from dactd.batch.dask_worker import TLS_SCHEMES, WorkerSettings, label_on_worker, require_private_address
from dactd.batch.file_result import FileResult
from dactd.batch.fingerprint import compute_pipeline_fingerprint
from dactd.batch.input_files import InputFile, to_absolute_path
from dactd.batch.job_settings import JobSettings
from dactd.batch.progress import ProgressBar
from dactd.errors import DactdError, UsageError, import_extra
from dactd.settings import SHIPPED_PIPELINES
from dactd.utils.filesystem import Cache

CONNECT_TIMEOUT_SECONDS, WORKER_TIMEOUT_SECONDS = 5, 60
PENDING_TASKS_PER_THREAD = 8  # more than one, so that workers that join later get tasks too
SCHEDULER_LOST_MESSAGE = "The connection to the Dask scheduler was lost. Restart it, and run the same command again."

log = logging.getLogger(__name__)


def _create_worker_settings(job: JobSettings) -> WorkerSettings:
    is_shipped = job.pipeline in SHIPPED_PIPELINES
    absolute_job = replace(
        job,
        pipeline=job.pipeline if is_shipped else str(to_absolute_path(Path(job.pipeline).expanduser())),
        recognizer_directory=job.recognizer_directory and to_absolute_path(job.recognizer_directory),
        cache=Cache(to_absolute_path(job.cache.folder), job.cache.offline),
    )
    fingerprint = compute_pipeline_fingerprint(job.load_settings())
    return WorkerSettings(absolute_job, job.cache.folder == Cache().folder, fingerprint)


def _connect_client(address: str, insecure: bool) -> Any:
    distributed = import_extra("distributed", "dask")
    try:
        if not insecure:
            require_private_address("scheduler", address)
        uses_tls = address.partition("://")[0] in TLS_SCHEMES
        if uses_tls and not distributed.Security().get_connection_args("client")["ssl_context"]:
            raise UsageError(
                f"{address} needs ca-file and client.cert under distributed.comm.tls in Dask's configuration."
            )
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise DactdError(
            f"Cannot reach a Dask scheduler at {address}: {str(error).partition('\n')[0]}. "
            "Start `dask scheduler`, and pass the address that it prints."
        ) from error


def _wait_for_worker(client: Any, address: str) -> None:
    if not client.nthreads():
        log.info("Waiting for a worker to join %s.", address)
        try:
            client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise DactdError(f"The scheduler has no worker. Start one: dask worker {address}") from error


def _fetch_result(future: Any, input_file: InputFile) -> FileResult:
    try:
        result: FileResult = future.result()
    except DactdError:
        raise
    except Exception as error:  # such as KilledWorker, or the ImportError of a worker without dactd
        if future.status != "error":
            raise DactdError(SCHEDULER_LOST_MESSAGE) from error
        hint = "Check that each worker has this version of dactd and 1.5 GB of memory."
        return FileResult(input_file, error=f"{input_file.name} failed on the cluster ({error!r:.200}). {hint}")
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def label_on_cluster(
    address: str, job: JobSettings, input_files: Iterable[InputFile], progress: ProgressBar, in_order: bool
) -> Generator[FileResult]:
    """The results in input order if `in_order`, else in completion order."""
    distributed, settings = import_extra("distributed", "dask"), _create_worker_settings(job)
    with _connect_client(address, job.insecure) as client:
        _wait_for_worker(client, address)
        max_pending_count = PENDING_TASKS_PER_THREAD * max(2, sum(client.nthreads().values()))
        pending: dict[Any, InputFile] = {}
        completed = distributed.as_completed(loop=client.loop)

        def pop_result() -> FileResult:
            future = next(iter(pending) if in_order else completed)
            result = _fetch_result(future, pending.pop(future))
            progress.advance(result.input_file.size_bytes)
            return result

        progress.start()
        for input_file in input_files:
            if client.status != "running":
                raise DactdError(SCHEDULER_LOST_MESSAGE)
            future = client.submit(label_on_worker, input_file, to_absolute_path(input_file.path), settings, pure=False)
            pending[future] = input_file
            if not in_order:
                completed.add(future)
            if len(pending) == max_pending_count:
                yield pop_result()
        while pending:
            yield pop_result()
