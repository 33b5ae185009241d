"""Labels one input file."""

from collections.abc import Callable, Iterator
from pathlib import Path

from dactd.api import Labeller
from dactd.audio.decoding import count_channels, get_declared_duration, read_blocks
from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.batch.file_result import FileResult, StreamAct
from dactd.batch.input_files import InputFile
from dactd.batch.job_settings import Mode
from dactd.errors import DactdError
from dactd.events import DEFAULT_STREAM


class _DecodingError(DactdError):
    """Its message names the file, unlike the labeller's errors."""


def label_file(
    labeller: Labeller, input_file: InputFile, mode: Mode, on_progress: Callable[[float], None] = lambda _: None
) -> FileResult:
    """Reads the header, and loads the recognizer if it is valid. The acts are lazy, and any thread may iterate them.

    Only a failure to load the recognizer raises. `on_progress` gets increments that add up to the file's size.
    """
    result = FileResult(input_file)
    try:
        # A pipe can be opened only once.
        declared_seconds = None if input_file.is_pipe else get_declared_duration(input_file.path)
        result.streams = _list_channel_streams(input_file) if mode == "split" else (DEFAULT_STREAM,)
    except DactdError as error:
        on_progress(input_file.size_bytes)
        return FileResult(input_file, error=str(error))
    _ = labeller.components

    def label_streams() -> Iterator[StreamAct]:
        reported_fraction = 0.0
        try:
            readers = _read_channels(input_file.path) if mode == "split" else [read_blocks(input_file.path)]
            for index, (stream, blocks) in enumerate(zip(result.streams, readers, strict=True)):
                for act in labeller.label_blocks(_track_duration(blocks, result), mode == "whole"):
                    if declared_seconds:
                        fraction = (index + min(act.end / declared_seconds, 1)) / len(readers)
                        on_progress((fraction - reported_fraction) * input_file.size_bytes)
                        reported_fraction = fraction
                    yield stream, act
        finally:
            on_progress((1 - reported_fraction) * input_file.size_bytes)

    def generate_acts() -> Iterator[StreamAct]:
        try:
            acts = label_streams()
            yield from sorted(acts, key=lambda pair: pair[1].start) if len(result.streams) > 1 else acts
        except DactdError as error:
            result.error = str(error) if isinstance(error, _DecodingError) else f"{input_file.name}: {error}"

    result.acts = generate_acts()
    return result


def _list_channel_streams(input_file: InputFile) -> tuple[str, ...]:
    if input_file.is_pipe:
        raise DactdError(f"{input_file.name} is a pipe, and splitting channels reads it twice. Save it as a file.")
    return tuple(f"channel{index + 1}" for index in range(count_channels(input_file.path)))


def _read_channels(path: Path) -> list[Iterator[FloatArray]]:
    from dactd.audio.crosstalk import compute_channel_levels, compute_crosstalk_gains, suppress_crosstalk

    try:
        channels = range(1, count_channels(path) + 1)
        gains = compute_crosstalk_gains([compute_channel_levels(read_blocks(path, channel)) for channel in channels])
    except DactdError as error:
        raise _DecodingError(str(error)) from error
    return [suppress_crosstalk(read_blocks(path, channel), gains[channel - 1]) for channel in channels]


def _track_duration(blocks: Iterator[FloatArray], result: FileResult) -> Iterator[FloatArray]:
    sample_count = 0
    try:
        for block in blocks:
            sample_count += len(block)
            result.seconds = max(result.seconds, sample_count / SAMPLE_RATE)
            yield block
    except DactdError as error:
        raise _DecodingError(str(error)) from error
