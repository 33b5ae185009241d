"""Records one source of PulseAudio or PipeWire, and never another.

It uses libpulse's asynchronous API, because only that takes PA_STREAM_DONT_MOVE. Without this flag the server moves a
stream when its source is removed or the default changes, even to the monitor of the loudspeakers.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_void_p

from dactd.audio.capture.pulse_server import SOURCE_NOT_FOUND, Source
from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE
from dactd.errors import DactdError

# From <pulse/def.h> and <pulse/sample.h>. The states below READY are transient, and those above it are final.
PA_CONTEXT_NOAUTOSPAWN, PA_CONTEXT_READY, PA_STREAM_READY = 1, 4, 2
PA_STREAM_DONT_MOVE, PA_STREAM_ADJUST_LATENCY = 0x200, 0x2000
PA_SAMPLE_FLOAT32LE, PA_CHANNELS_MAX = 5, 32
SERVER_DEFAULT = 2**32 - 1
# WirePlumber 0.5 would otherwise link to the default if the source is removed while the stream connects.
STREAM_PROPERTIES = b"node.dont-fallback=true node.dont-move=true"


def _load_libpulse() -> ctypes.CDLL:
    class Pointer(c_void_p):
        """ctypes converts a result of type c_void_p to an int, which it would pass on truncated, but not a subclass."""

    library = ctypes.CDLL("libpulse.so.0")
    for name in ("mainloop_new", "mainloop_get_api", "context_new", "proplist_from_string", "stream_new_with_proplist"):
        getattr(library, f"pa_{name}").restype = Pointer
    library.pa_stream_get_device_name.restype = c_char_p
    return library


class PulseInputStream:
    """Uses the source's own channel map, because the server would remix separate microphones into any other."""

    samplerate = SAMPLE_RATE

    def __init__(self, source: Source) -> None:
        self.channels: int = source.channel_count
        self._source_name: bytes = source.name.encode()
        self._block_size = FRAME_SAMPLES * self.channels * ctypes.sizeof(ctypes.c_float)
        self._library = library = _load_libpulse()
        self._mainloop = library.pa_mainloop_new()
        context = library.pa_context_new(library.pa_mainloop_get_api(self._mainloop), b"dactd")
        result = library.pa_context_connect(context, None, PA_CONTEXT_NOAUTOSPAWN, None)
        self._wait_until_ready(result, lambda: library.pa_context_get_state(context), PA_CONTEXT_READY)

        positions = source.channel_list_raw + [0] * (PA_CHANNELS_MAX - self.channels)
        sample_spec = struct.pack("iIB0i", PA_SAMPLE_FLOAT32LE, SAMPLE_RATE, self.channels)
        channel_map = struct.pack(f"B{PA_CHANNELS_MAX}i", self.channels, *positions)
        buffer_attributes = struct.pack("5I", *[SERVER_DEFAULT] * 4, self._block_size)
        properties = library.pa_proplist_from_string(STREAM_PROPERTIES)
        self._stream = library.pa_stream_new_with_proplist(context, b"speech", sample_spec, channel_map, properties)
        if not self._stream:
            raise DactdError(f"libpulse rejects the channel map {','.join(source.channel_list)}")
        flags = PA_STREAM_DONT_MOVE | PA_STREAM_ADJUST_LATENCY
        result = library.pa_stream_connect_record(self._stream, self._source_name, buffer_attributes, flags)
        self._wait_until_ready(result, lambda: library.pa_stream_get_state(self._stream), PA_STREAM_READY)
        if not self._is_connected_to_source():
            raise DactdError(SOURCE_NOT_FOUND)

    def read_blocks(self, on_block: Callable[[bytes, bool], None]) -> None:
        """Calls `on_block(block, follows_loss)` for every FRAME_SAMPLES samples, until the stream disconnects."""
        data, size = c_void_p(), c_size_t()
        pending, follows_loss = b"", False
        peek = self._library.pa_stream_peek
        while self._is_connected_to_source() and peek(self._stream, byref(data), byref(size)) == 0:
            if not size.value:
                if not self._iterate_mainloop():
                    return
                continue
            if data:
                pending += ctypes.string_at(data, size.value)
            else:  # a hole in the buffer
                pending, follows_loss = b"", True
            self._library.pa_stream_drop(self._stream)
            while len(pending) >= self._block_size:
                on_block(pending[: self._block_size], follows_loss)
                pending, follows_loss = pending[self._block_size :], False

    def _is_connected_to_source(self) -> bool:
        """The device name is NULL unless the stream is ready."""
        return bool(self._library.pa_stream_get_device_name(self._stream) == self._source_name)

    def _iterate_mainloop(self) -> bool:
        return bool(self._library.pa_mainloop_iterate(self._mainloop, True, None) >= 0)

    def _wait_until_ready(self, connect_result: int, get_state: Callable[[], int], ready_state: int) -> None:
        while connect_result >= 0 and get_state() < ready_state and self._iterate_mainloop():
            pass
        if get_state() != ready_state:
            raise DactdError(SOURCE_NOT_FOUND)
