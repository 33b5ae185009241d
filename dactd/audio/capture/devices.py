"""Lists input devices, and resolves names of raw ALSA devices."""

import logging
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from dactd.audio.capture.pulse_server import SERVER_DEVICES, PulseClient, create_connection_error, has_pipewire_socket
from dactd.errors import DactdError

DEFAULT_DEVICE = "default"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputDevice:
    name: str  # for --input
    description: str
    channels: int
    default: bool


def import_sounddevice() -> ModuleType:
    """Starts PortAudio for raw ALSA devices only. Afterwards this process cannot connect to a sound server.

    Any ALSA name can be an alias of a sound server's plug-in, whose stream the server may move to the loudspeakers.
    With these addresses, such a device fails to open and PortAudio does not list it.
    """
    os.environ.update(PULSE_SERVER=f"unix:{os.devnull}", PIPEWIRE_REMOTE=os.devnull)
    try:
        import sounddevice
    except OSError as error:
        raise DactdError("PortAudio is missing or cannot start; install libportaudio2") from error
    module: ModuleType = sounddevice
    return module


def find_alsa_device(device: str) -> dict[str, Any]:
    """PortAudio's description of a raw ALSA device."""
    sounddevice = import_sounddevice()
    try:
        device_info: dict[str, Any] = sounddevice.query_devices(None if device == DEFAULT_DEVICE else device, "input")
    except (ValueError, sounddevice.PortAudioError) as error:
        if device == DEFAULT_DEVICE and has_pipewire_socket():
            raise create_connection_error() from error
        raise DactdError("several devices match" if "Multiple" in str(error) else "there is no such device") from error
    # If ALSA's default is PipeWire's plug-in, PortAudio substitutes the first card, which the user did not choose.
    if device == DEFAULT_DEVICE != device_info["name"] and has_pipewire_socket():
        raise create_connection_error()
    return device_info


def list_devices() -> list[InputDevice]:
    """At most one is the default: the one that `--input default` opens."""
    default_name = None
    if not (client := PulseClient.connect()):
        with suppress(DactdError):
            default_name = find_alsa_device(DEFAULT_DEVICE)["name"]
        if not default_name and has_pipewire_socket():
            log.warning("%s.", create_connection_error())
        return _list_alsa_devices(default_name)
    with closing(client):
        with suppress(DactdError):
            default_name = client.get_default_source().name
        devices = [
            InputDevice(source.name, source.description, source.channel_count, source.name == default_name)
            for source in client.list_sources()
        ]
    with suppress(DactdError):  # PortAudio is optional with a sound server
        devices += [device for device in _list_alsa_devices(None) if device.name not in SERVER_DEVICES]
    return devices


def _list_alsa_devices(default_name: str | None) -> list[InputDevice]:
    sounddevice = import_sounddevice()
    devices = []
    for device_info in sounddevice.query_devices():
        if device_info["max_input_channels"]:
            description = sounddevice.query_hostapis(device_info["hostapi"])["name"]
            is_default = device_info["name"] == default_name
            devices.append(InputDevice(device_info["name"], description, device_info["max_input_channels"], is_default))
    return devices
