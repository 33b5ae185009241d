"""Supervises one capture subprocess per device, and forwards its audio to the device's streams."""

import json
import select
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import numpy as np

from dactd.audio.capture.subprocess_main import BLOCK_HEADER
from dactd.audio.conversion import AudioConverter
from dactd.audio.pcm import FloatArray
from dactd.errors import DactdError
from dactd.events import State
from dactd.service.frame_queue import Discontinuity
from dactd.service.stream import AudioStream

OPEN_TIMEOUT_SECONDS, STALL_TIMEOUT_SECONDS = 5.0, 2.0  # a sound server can take 2 s to send its first block
MAX_DIGITAL_SILENCE_SECONDS = 10
RETRY_SECONDS = 1.0
DEVICE_HINT = "Connect it, or set --input to a device from `dactd devices`."


class CapturePipeReader:
    """The read end of the pipe from `dactd.audio.capture.subprocess_main`."""

    def __init__(self, name: str, pipe: IO[bytes]) -> None:
        self._name, self._pipe, self._timeout = name, pipe, OPEN_TIMEOUT_SECONDS
        header = json.loads(self._read_block()[0])
        if "error" in header:
            raise DactdError(f"Cannot open the microphone '{name}': {header['error']}. {DEVICE_HINT}")
        self.device: str = header["device"]
        self.is_source: bool = header["is_source"]
        self.rate: int = header["rate"]
        self.channels: int = header["channels"]

    def check_channel(self, channel: int | None) -> None:
        if channel and channel > self.channels:
            reason = f"it has no channel {channel}, only {self.channels}"
            raise DactdError(f"Cannot open the microphone '{self._name}': {reason}. Correct the number after #.")

    def read(self) -> tuple[FloatArray, float]:
        """A block [sample, channel], and the seconds that were lost before it."""
        data, lost_seconds = self._read_block()
        self._timeout = STALL_TIMEOUT_SECONDS
        return np.frombuffer(data, np.float32).reshape(-1, self.channels), lost_seconds

    def _read_block(self) -> tuple[bytes, float]:
        size, lost_seconds = BLOCK_HEADER.unpack(self._read_bytes(BLOCK_HEADER.size))
        return self._read_bytes(size), lost_seconds

    def _read_bytes(self, size: int) -> bytes:
        data, poller = b"", select.poll()
        poller.register(self._pipe, select.POLLIN)
        while len(data) < size:
            if not poller.poll(1000 * self._timeout) or not (chunk := self._pipe.read(size - len(data))):
                raise DactdError(f"The microphone '{self._name}' has stopped sending audio. {DEVICE_HINT}")
            data += chunk
        return data


@contextmanager
def open_capture(device: str, min_channels: int = 0, is_source: bool = False) -> Iterator[CapturePipeReader]:
    module = "dactd.audio.capture.subprocess_main"
    command = [sys.executable, "-P", "-m", module, device, str(min_channels), str(is_source)]
    # The child exits at EOF on its stdin, so it cannot outlive this process. Its stderr has only ALSA's diagnostics.
    with subprocess.Popen(
        command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as child:
        try:
            assert child.stdout
            yield CapturePipeReader(device, child.stdout)
        finally:
            child.kill()


class MicrophoneInput:
    def __init__(self, device: str, channels: Mapping[AudioStream, int | None]) -> None:
        """`channels` maps each stream to a 1-based channel of `device`, or to None for a downmix."""
        self._device, self._channels = device, channels

    def run(self) -> None:
        min_channels, is_source = max(channel or 0 for channel in self._channels.values()), False
        while True:
            try:
                with open_capture(self._device, min_channels, is_source) as capture:
                    if converters := self._create_converters(capture):
                        # Pin `default` to the resolved source for all reconnections.
                        self._device, is_source = capture.device, capture.is_source
                        self._forward_audio(capture, converters)
            except DactdError as error:
                for stream in self._channels:
                    stream.mark_discontinuity(Discontinuity.GAP)
                _set_input_state(self._channels, "no_input", str(error))
            time.sleep(RETRY_SECONDS)

    def _create_converters(self, capture: CapturePipeReader) -> dict[AudioStream, AudioConverter]:
        """A stream whose channel does not exist gets no converter and the state `no_input`."""
        converters = {}
        for stream, channel in self._channels.items():
            try:
                capture.check_channel(channel)
                converters[stream] = AudioConverter(capture.rate, capture.channels, channel)
            except DactdError as error:
                stream.set_input_state("no_input", str(error))
        return converters

    def _forward_audio(self, capture: CapturePipeReader, converters: Mapping[AudioStream, AudioConverter]) -> None:
        zero_count = 0
        while True:
            block, lost_seconds = capture.read()
            zero_count = 0 if block.any() else zero_count + len(block)
            if zero_count < MAX_DIGITAL_SILENCE_SECONDS * capture.rate:
                _set_input_state(converters, "listening", "")
            else:
                reason = f"The microphone '{self._device}' sends only zeros. Unmute it."
                _set_input_state(converters, "no_input", reason)
            for stream, converter in converters.items():
                stream.report_lost_audio(lost_seconds)  # the loss precedes the block
                stream.push_samples(converter.convert_block(block))


def _set_input_state(streams: Iterable[AudioStream], state: State, reason: str) -> None:
    for stream in streams:
        stream.set_input_state(state, reason)
