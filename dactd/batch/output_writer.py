"""Writes results into an output directory that mirrors the input tree, and decides which are pending."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dactd.batch.error_handler import ErrorHandler, report_errors
from dactd.batch.file_result import FileResult
from dactd.batch.input_files import InputFile, stat_input_file, to_absolute_path
from dactd.batch.manifest import OutputManifest
from dactd.errors import DactdError
from dactd.formats.export import export_transcript
from dactd.utils.filesystem import compute_checksum
from dactd.utils.progress import track_progress

TEMPORARY_FILE_PATTERN = ".dactd-????????.part"  # left by `atomic_write` after a kill


def map_output_stems(input_files: Sequence[InputFile], root: Path) -> dict[InputFile, Path]:
    """Each distinct file's path relative to `root`, without its suffix unless that collides, as in a.wav and a.mp3."""
    files_by_path = {to_absolute_path(input_file.path).relative_to(root): input_file for input_file in input_files}
    name_counts = Counter(str(name).casefold() for path in files_by_path for name in {path, path.with_suffix("")})
    return {
        input_file: path.with_suffix("") if name_counts[str(path.with_suffix("")).casefold()] == 1 else path
        for path, input_file in files_by_path.items()
    }


@dataclass(frozen=True)
class ManifestKeys:
    """The keys of one recording's results. The strings are part of the stored format."""

    current: str  # the same audio, models and options
    recording: tuple[str, ...]  # the same audio or the same input path, with any models
    legacy: tuple[str, ...]


@dataclass
class OutputWriter:
    output_directory: Path
    manifest: OutputManifest
    suffixes: Sequence[str]
    job_key: str  # the pipeline fingerprint and the mode
    legacy_job_keys: Sequence[str]
    overwrite: bool
    skipped_count: int = 0
    written_count: int = 0
    outdated_count: int = 0
    _pending_paths: dict[InputFile, list[Path]] = field(default_factory=dict)

    def plan_outputs(self, stems: dict[InputFile, Path], on_error: ErrorHandler) -> list[InputFile]:
        """Deletes stale temporary files, and returns the input files to label."""
        for directory in {self.output_directory / stem.parent for stem in stems.values()}:
            for temporary_path in directory.glob(TEMPORARY_FILE_PATTERN):
                temporary_path.unlink()
        for input_file, stem in track_progress(stems.items(), "Checking results", len(stems)):
            with report_errors(on_error):
                self._plan_file(input_file, stem, on_error)
        return list(self._pending_paths)

    def write_result(self, result: FileResult) -> None:
        input_file = result.input_file
        transcript, keys = result.to_transcript(), self._compute_keys(input_file)
        if stat_input_file(input_file.name) != input_file:
            raise DactdError(f"{input_file.name} has changed since dactd started. Run it again.")
        for path in self._pending_paths[input_file]:
            content = export_transcript(transcript, path)
            self._check_replaceable(path, keys)  # the file may have been edited since planning
            self.manifest.write_file(path, content, [keys.current, *keys.recording])
        self.written_count += 1

    def _plan_file(self, input_file: InputFile, stem: Path, on_error: ErrorHandler) -> None:
        if input_file.is_pipe:
            raise DactdError(f"{input_file.name} is a pipe, so its result has no file name. Omit --output.")
        paths = [self.output_directory / f"{stem}{suffix}" for suffix in self.suffixes]
        if not any(map(os.path.lexists, paths)):
            self._pending_paths[input_file] = paths
            return
        keys = self._compute_keys(input_file)
        stale_paths = [path for path in paths if not self.manifest.has_entry(path, [keys.current])]
        self.skipped_count += not stale_paths
        for path in stale_paths:
            with report_errors(on_error):
                self._check_replaceable(path, keys)
                self._pending_paths.setdefault(input_file, []).append(path)
                self.outdated_count += os.path.lexists(path)

    def _check_replaceable(self, path: Path, keys: ManifestKeys) -> None:
        if self.overwrite or not os.path.lexists(path) or self.manifest.has_entry(path, keys.recording + keys.legacy):
            return
        raise DactdError(
            f"Kept {path}: it was edited, or is not dactd's result for this recording. "
            "For a new result too, rename it or use another --output."
        )

    def _compute_keys(self, input_file: InputFile) -> ManifestKeys:
        try:
            audio_checksum = compute_checksum(input_file.path)
        except OSError as error:
            raise DactdError(f"Cannot read {input_file.name}: {error.strerror}. Check its permissions.") from error
        return ManifestKeys(
            current=f"{audio_checksum} {self.job_key}",
            recording=(f"audio {audio_checksum}", f"path {to_absolute_path(input_file.path)}"),
            legacy=tuple(f"{audio_checksum} {job_key}" for job_key in self.legacy_job_keys),
        )
