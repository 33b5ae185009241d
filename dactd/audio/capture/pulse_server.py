"""Resolves device names to sources of PulseAudio or PipeWire."""

import os
from pathlib import Path
from typing import Any, Self

from dactd.errors import DactdError

Source = Any

DUMMY_SOURCE = "auto_null.monitor"  # the server's placeholder when it has no device
SERVER_DEVICES = ("default", "pulse", "pipewire")  # ALSA's names for the server's default source
PA_INVALID_INDEX = 2**32 - 1
SOURCE_NOT_FOUND = "the sound server does not have this source"


def create_connection_error() -> DactdError:
    if has_pipewire_socket():
        return DactdError("PipeWire's PulseAudio server is not running or not reachable (pipewire-pulse, libpulse0)")
    return DactdError("the sound server is not running")


def has_pipewire_socket() -> bool:
    runtime_directory = os.environ.get("PIPEWIRE_RUNTIME_DIR") or os.environ.get("XDG_RUNTIME_DIR", "/run/pipewire")
    return Path(runtime_directory, "pipewire-0").is_socket()


class PulseClient:
    def __init__(self, pulse: Any) -> None:
        self._pulse = pulse

    @classmethod
    def connect(cls) -> Self | None:
        """None if there is no sound server, as on most headless machines."""
        try:
            import pulsectl
        except OSError:  # no libpulse
            return None
        try:
            pulse = pulsectl.Pulse("dactd", connect=False)
            pulse.connect(autospawn=False)
        except pulsectl.PulseError:
            return None
        return cls(pulse)

    def close(self) -> None:
        self._pulse.close()

    def list_sources(self) -> list[Source]:
        return [source for source in self._pulse.source_list() if source.name != DUMMY_SOURCE]

    def find_source(self, device: str) -> Source | None:
        """The source with this name or description. None if there is none; PortAudio then resolves the name."""
        return self.get_default_source() if device in SERVER_DEVICES else self._find_named_source(device)

    def get_default_source(self) -> Source:
        """A monitor only if PULSE_SOURCE names it: without a microphone, the server makes a monitor its default."""
        if name := os.environ.get("PULSE_SOURCE"):
            if source := self._find_named_source(name):
                return source
            raise DactdError(f"the sound server has no source {name}, which PULSE_SOURCE names")
        source = self._find_named_source(self._pulse.server_info().default_source_name)
        if not source:
            raise DactdError("the sound server has no microphone")
        if source.monitor_of_sink != PA_INVALID_INDEX:
            raise DactdError("the sound server has no microphone as its default, only a monitor of the loudspeakers")
        return source

    def _find_named_source(self, name: str) -> Source | None:
        sources = self.list_sources()
        matches = [source for source in sources if source.name == name]
        matches = matches or [source for source in sources if source.description == name]
        if len(matches) > 1:
            raise DactdError("several sources have this description")
        return matches[0] if matches else None
