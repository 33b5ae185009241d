"""The checks of `dactd doctor`. Each returns its finding, or raises DactdError with the cause and a hint."""

import functools
import logging
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE, SILENT_DBFS, FloatArray, compute_frame_levels
from dactd.errors import DactdError
from dactd.pipeline.components import PipelineComponents
from dactd.service.control import get_control_path
from dactd.service.inputs.microphone import open_capture
from dactd.service.inputs.spec import STDIN, InputSpec
from dactd.service.publisher import EventPublisher
from dactd.transport import addresses
from dactd.utils.filesystem import get_asset_path

SAMPLE_SECONDS = 3
MIN_PEAK_DBFS, MAX_CLIPPED_FRACTION = -65, 0.01
MAX_RECOGNITION_SECONDS = 1.0  # for SAMPLE_SECONDS of speech

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    message: str


def run_check(name: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(name, True, check())
    except DactdError as error:
        return CheckResult(name, False, str(error))


class MicrophoneChecks:
    def __init__(self, spec: InputSpec) -> None:
        self._spec = spec
        self._samples: FloatArray | None = None

    def check_device(self) -> str:
        blocks: list[FloatArray] = []
        channel = self._spec.channel
        with open_capture(self._spec.device, channel or 0) as capture:
            capture.check_channel(channel)
            log.info("Speak for %d seconds. The audio is not saved.", SAMPLE_SECONDS)
            while sum(map(len, blocks)) < SAMPLE_SECONDS * capture.rate:
                blocks.append(capture.read()[0])
        self._samples = np.concatenate(blocks)[:, [channel - 1] if channel else slice(None)]
        return f"{capture.device}, {capture.rate} Hz, {capture.channels} channel(s)"

    def check_level(self) -> str:
        if self._samples is None:
            raise DactdError("Not measured, because the check 'device' failed.")
        peak_dbfs = max(float(compute_frame_levels(channel).max()) for channel in self._samples.T)
        if peak_dbfs < SILENT_DBFS + 1:
            raise DactdError("The microphone sends only zeros. Unmute it, or check its cable.")
        if peak_dbfs < MIN_PEAK_DBFS:
            raise DactdError(f"The peak level is {peak_dbfs:.0f} dBFS. Speak during the check, or raise the gain.")
        if (clipped_fraction := (np.abs(self._samples) > 0.99).mean()) > MAX_CLIPPED_FRACTION:
            raise DactdError(f"{clipped_fraction:.0%} of the samples are clipped. Lower the gain.")
        return f"the peak level is {peak_dbfs:.0f} dBFS"


class ModelChecks:
    def __init__(self, load_components: Callable[[], PipelineComponents]) -> None:
        self._load_components = load_components
        self._components: PipelineComponents | None = None

    def check_models(self) -> str:
        self._components = components = self._load_components()
        return f"{components.recognizer.identity}, {components.parser.identity}, {components.classifier.name}"

    def check_speed(self) -> str:
        if self._components is None:
            raise DactdError("Not measured, because the check 'models' failed.")
        speech = read_audio(get_asset_path("demo.flac"))[: SAMPLE_SECONDS * SAMPLE_RATE]
        recognize = functools.partial(self._components.recognizer.transcribe, speech)
        seconds = min(timeit.repeat(recognize, repeat=3, number=1))
        message = f"{SAMPLE_SECONDS} s of speech takes {seconds * 1000:.0f} ms"
        if seconds > MAX_RECOGNITION_SECONDS:
            raise DactdError(f"{message}. Stop other CPU-intensive programs, or use Vosk (docs/classic.md).")
        return message


def check_socket(endpoint: str, control_path: Path | None, create_publisher: Callable[[], EventPublisher]) -> str:
    if addresses.is_listening(control_path or get_control_path(endpoint)):
        return f"a running dactd publishes on {endpoint}; see `dactd status`"
    with create_publisher():
        return f"{endpoint} is free"


def run_checks(
    inputs: Sequence[InputSpec],
    load_components: Callable[[], PipelineComponents],
    endpoint: str,
    control_path: Path | None,
    create_publisher: Callable[[], EventPublisher],
) -> Iterator[CheckResult]:
    """Yield each result when its check ends. The check names are part of the command's JSON output."""
    for microphone in (MicrophoneChecks(spec) for spec in inputs if spec.device != STDIN):
        yield run_check("device", microphone.check_device)
        yield run_check("level", microphone.check_level)
    models = ModelChecks(load_components)
    yield run_check("models", models.check_models)
    yield run_check("speed", models.check_speed)
    yield run_check("socket", lambda: check_socket(endpoint, control_path, create_publisher))
