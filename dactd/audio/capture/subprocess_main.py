"""The child process that records one microphone, because PortAudio can hang or crash when a device is removed.

It writes blocks to standard output, each after a BLOCK_HEADER. The first block is JSON with the stream's parameters or
an error, and the others are float32 samples. On any error the process exits, and the service restarts it.
"""

import json
import os
import queue
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from typing import Any

from dactd.audio.capture.devices import DEFAULT_DEVICE, find_alsa_device, import_sounddevice
from dactd.audio.capture.pulse_server import (
    SERVER_DEVICES,
    SOURCE_NOT_FOUND,
    PulseClient,
    Source,
    create_connection_error,
)
from dactd.audio.capture.pulse_stream import PulseInputStream
from dactd.audio.pcm import FRAME_SECONDS, SAMPLE_RATE
from dactd.errors import DactdError
from dactd.utils.core_dumps import disable_core_dumps

BLOCK_HEADER = struct.Struct("=If")  # the block's size in bytes, and the seconds of audio lost before it
MAX_QUEUED_BLOCKS = 500
MIN_PLUGIN_CHANNELS = 32  # ALSA plug-ins report at least this many, whatever the hardware has


def _write_block(data: bytes, lost_seconds: float = 0) -> None:
    sys.stdout.buffer.write(BLOCK_HEADER.pack(len(data), lost_seconds) + data)
    sys.stdout.buffer.flush()


def _exit_after_call(blocking_call: Callable[[], object]) -> None:
    def call_and_exit() -> None:
        try:
            blocking_call()
        finally:
            os._exit(0)

    threading.Thread(target=call_and_exit, daemon=True).start()


def _open_alsa_device(device: str, required_channels: int, on_block: Callable[[bytes, bool], None]) -> Any:
    def handle_audio(data: Any, _frames: int, _time: object, status: Any) -> None:
        on_block(bytes(data), status.input_overflow)

    device_info, sounddevice = find_alsa_device(device), import_sounddevice()
    max_channels = device_info["max_input_channels"]
    index = device_info["index"]
    channels = max_channels if max_channels < MIN_PLUGIN_CHANNELS else max(required_channels, 2)
    for rate in (SAMPLE_RATE, int(device_info["default_samplerate"])):  # raw devices often reject 16 kHz
        try:
            stream = sounddevice.RawInputStream(
                rate, round(rate * FRAME_SECONDS), index, channels, "float32", 3 * FRAME_SECONDS, callback=handle_audio
            )
            stream.start()
            return stream
        except sounddevice.PortAudioError as error:
            error_message = error.args[0]
    raise DactdError(error_message)


def _resolve_source(device: str, is_source: bool) -> Source | None:
    """None if `device` is to be opened through ALSA."""
    if not (client := PulseClient.connect()):
        if is_source or (device in SERVER_DEVICES and device != DEFAULT_DEVICE):
            raise create_connection_error()
        return None
    with closing(client):
        source = client.find_source(device)
    if is_source and not source:
        raise DactdError(SOURCE_NOT_FOUND)
    return source


def capture_audio(device: str, required_channels: int, is_source: bool) -> None:
    """With `is_source`, `device` must be a source of the sound server, and there is no fallback to ALSA."""
    blocks: queue.Queue[tuple[bytes, float]] = queue.Queue(MAX_QUEUED_BLOCKS)
    lost_seconds = 0.0

    def enqueue_block(block: bytes, overflowed: bool) -> None:
        nonlocal lost_seconds
        lost_seconds += FRAME_SECONDS * overflowed  # a lower bound; the true duration is unknown
        if blocks.full():
            lost_seconds += FRAME_SECONDS
        else:
            blocks.put((block, lost_seconds))
            lost_seconds = 0.0

    stream: Any
    if source := _resolve_source(device, is_source):
        device, stream = source.name, PulseInputStream(source)
        _exit_after_call(lambda: stream.read_blocks(enqueue_block))
    else:
        stream = _open_alsa_device(device, required_channels, enqueue_block)
    stream_info = {
        "device": device,
        "is_source": bool(source),
        "rate": int(stream.samplerate),
        "channels": stream.channels,
    }
    _write_block(json.dumps(stream_info).encode())
    while source or stream.active:
        _write_block(*blocks.get())


if __name__ == "__main__":
    disable_core_dumps()
    _exit_after_call(lambda: os.read(sys.stdin.fileno(), 1))
    try:
        capture_audio(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True")
    except DactdError as error:
        _write_block(json.dumps({"error": str(error)}).encode())
    os._exit(0)
