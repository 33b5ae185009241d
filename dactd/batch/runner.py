"""Batch jobs: labels input files into a stream of events or an output directory."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from dactd.batch.dask_executor import label_on_cluster
from dactd.batch.error_handler import ErrorHandler, report_errors
from dactd.batch.file_result import FileResult
from dactd.batch.fingerprint import compute_pipeline_fingerprint
from dactd.batch.input_files import InputFile, find_common_directory, find_input_files
from dactd.batch.job_settings import JobSettings
from dactd.batch.legacy_fingerprints import list_legacy_job_keys
from dactd.batch.local_executor import label_locally
from dactd.batch.manifest import open_manifest
from dactd.batch.output_writer import OutputWriter, map_output_stems
from dactd.batch.progress import ProgressBar
from dactd.events import Event, EventSequencer, create_run_id

log = logging.getLogger(__name__)


def label_files(
    input_files: Sequence[InputFile],
    job: JobSettings,
    on_result: Callable[[FileResult], None],
    on_error: ErrorHandler,
    in_order: bool = True,
) -> None:
    """Calls `on_result` for each file. A DactdError from it goes to `on_error`, and the job continues."""
    if not input_files:
        return
    with closing(ProgressBar(sum(input_file.size_bytes for input_file in input_files))) as progress:
        if job.scheduler_address:
            results = label_on_cluster(job.scheduler_address, job, input_files, progress, in_order)
        else:
            results = label_locally(job.create_labeller(), input_files, job.mode, progress)
        with closing(results):
            for result in results:
                with report_errors(on_error):
                    on_result(result)


def label_to_events(
    input_files: Sequence[InputFile], job: JobSettings, on_event: Callable[[Event], None], on_error: ErrorHandler
) -> None:
    """Calls `on_event` for each act as soon as it is available. All files form one run."""
    run_id, sequencers = create_run_id(), dict[str, EventSequencer]()

    def emit_events(result: FileResult) -> None:
        for event in result.to_events(run_id, sequencers):
            on_event(event)

    label_files(input_files, job, emit_events, on_error)


def label_to_directory(
    names: Sequence[str],
    job: JobSettings,
    output_directory: Path,
    suffixes: Sequence[str],
    on_error: ErrorHandler,
    overwrite: bool = False,
) -> None:
    """Writes a file with each of `suffixes` for each recording in `names`, unless it is up to date."""
    if not (input_files := find_input_files(names, on_error)):
        return
    settings = job.load_settings()
    job_key = f"{compute_pipeline_fingerprint(settings)} {job.mode}"
    with open_manifest(output_directory) as manifest:
        writer = OutputWriter(output_directory, manifest, suffixes, job_key, list_legacy_job_keys(settings), overwrite)
        pending_files = writer.plan_outputs(map_output_stems(input_files, find_common_directory(names)), on_error)
        if writer.outdated_count:
            log.info("%s: outdated results to replace: %d.", output_directory, writer.outdated_count)
        label_files(pending_files, job, writer.write_result, on_error, in_order=False)
    log.info("%s: %d labelled, %d already done.", output_directory, writer.written_count, writer.skipped_count)
