"""The capture process under PulseAudio and PipeWire: which source it records. No test here loads a model."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dactd.audio.pcm import SAMPLE_RATE
from dactd.errors import DactdError
from dactd.service.inputs.microphone import open_capture
from tests.harness.service import parse_json_lines, wait_until
from tests.harness.sound_server import PipeWireServer, SoundServer

TONE = 0.5 * np.sin(np.arange(120 * SAMPLE_RATE) / 10)
TONE_THRESHOLD = 0.1  # far above the room noise
ALSA_ALIAS = 'pcm.alias { type asym; capture.pcm "default" }\n'
ALSA_CARD = "pcm.card { type null }\n"
OPEN_ALSA_DEVICE = "import sounddevice, sys; sounddevice.check_input_settings(sys.argv[1], channels=1)"


@pytest.fixture(autouse=True)
def sandbox_environment(sandbox, monkeypatch):
    """`open_capture` passes the environment of this process to its child."""
    for name in os.environ.keys() - sandbox.environment.keys():
        monkeypatch.delenv(name)
    for name, value in sandbox.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=[SoundServer, PipeWireServer], ids=["pulseaudio", "pipewire"])
def server(request, sandbox):
    """Its default sink plays a tone. Like a Bluetooth sink, it has no `device.class`."""
    server = request.param(sandbox)
    server.add_sink("speakers")
    server.run_pactl("set-default-sink", "speakers")
    server.play_audio("speakers", TONE)
    return server


def read_peaks(capture, seconds):
    """The peak of each channel."""
    blocks = []
    while sum(map(len, blocks)) < seconds * capture.rate:
        blocks.append(capture.read()[0])
    return np.abs(np.concatenate(blocks)).max(axis=0)


def assert_ends_without_tone(capture):
    with pytest.raises(DactdError, match="stopped sending"):
        for _ in range(3000):
            assert np.abs(capture.read()[0]).max() < TONE_THRESHOLD


def append_alsa_configuration(sandbox, text):
    with (sandbox.directory / "alsa.conf").open("a") as configuration:
        configuration.write(text)


def wait_until_alsa_can_open(sandbox, device):
    """Positive control: a program without dactd's guard reaches the sound server under this name."""
    wait_until(lambda: sandbox.run_process("-c", OPEN_ALSA_DEVICE, device, program=[sys.executable]).returncode == 0)


def get_open_error(device):
    with pytest.raises(DactdError) as error, open_capture(device):
        pass
    return str(error.value)


def list_devices(sandbox):
    return {device["name"]: device["default"] for device in parse_json_lines(sandbox.run_process("devices").stdout)}


def test_a_monitor_is_never_the_default_but_can_be_named(sandbox, server, monkeypatch):
    wait_until(lambda: server.run_pactl("get-default-source").strip() == "speakers.monitor")
    for device in ("default", "pulse", "pipewire"):
        assert "loudspeakers" in get_open_error(device)
    assert list_devices(sandbox) == {"speakers.monitor": False}
    with open_capture("speakers.monitor") as capture:
        wait_until(lambda: read_peaks(capture, 0.1).max() > TONE_THRESHOLD)
    monkeypatch.setenv("PULSE_SOURCE", "speakers.monitor")
    with open_capture("default") as capture:
        assert capture.device == "speakers.monitor"


def test_default_capture_stays_on_its_source_until_the_source_is_removed(sandbox, server):
    server.add_microphone("desk")
    server.add_microphone("other")
    server.play_audio("other", TONE)
    server.set_default_source("desk.microphone")
    assert [name for name, is_default in list_devices(sandbox).items() if is_default] == ["desk.microphone"]
    with open_capture("default") as capture:
        assert (capture.device, capture.is_source) == ("desk.microphone", True)
        wait_until(lambda: read_peaks(capture, 0.1).max() > 0)
        server.set_default_source("other.microphone")
        (index,) = server.find_source_output_indices("dactd")
        sandbox.run_process("move-source-output", index, "speakers.monitor", program=["pactl"])
        assert read_peaks(capture, 1.5).max() < TONE_THRESHOLD
        server.remove_microphone("desk")
        assert_ends_without_tone(capture)


def test_capture_does_not_fall_back_to_a_monitor_when_the_microphone_is_removed(server):
    server.add_microphone("desk")
    server.set_default_source("desk.microphone")
    with open_capture("default") as capture:
        capture.read()
        server.remove_microphone("desk")
        assert_ends_without_tone(capture)
    assert "no microphone" in get_open_error("default")


def test_channels_are_not_remixed(server):
    layout = "aux0,aux1,aux2"
    server.add_microphone("rack", f"channel_map={layout}", channels=3, room_noise=False)
    server.play_audio("rack", np.outer(TONE, [0, 1, 0]), f"--channel-map={layout}")
    with open_capture("rack.microphone") as capture:
        wait_until(lambda: read_peaks(capture, 0.1).max() > TONE_THRESHOLD)
        assert list(read_peaks(capture, 0.2) > 0.01) == [False, True, False]


def test_an_alsa_alias_cannot_reach_the_sound_server(sandbox, server):
    append_alsa_configuration(sandbox, ALSA_ALIAS)
    wait_until_alsa_can_open(sandbox, "alias")
    for device in ("alias", "defa", "puls", "pipew"):
        assert "no such device" in get_open_error(device)


def test_pipewire_without_pipewire_pulse_is_not_recorded_through_alsa(sandbox):
    server = PipeWireServer(sandbox)
    server.kill_pipewire_pulse()
    sink = "factory.name=support.null-audio-sink node.name=speakers media.class=Audio/Sink audio.position=[FL FR]"
    sandbox.run_process("create-node", "adapter", f"{{ {sink} object.linger=true }}", program=["pw-cli"])
    append_alsa_configuration(sandbox, ALSA_CARD)
    wait_until_alsa_can_open(sandbox, "default")
    for device in ("default", "pipewire"):
        assert "pipewire-pulse" in get_open_error(device)
    assert list_devices(sandbox) == {"card": False}
    with open_capture("card") as capture:
        assert not capture.is_source


def test_without_a_sound_server_the_default_is_an_alsa_device(sandbox):
    append_alsa_configuration(sandbox, ALSA_CARD)
    assert list_devices(sandbox) == {"card": True}
    with open_capture("default") as capture:
        assert len(capture.read()[0]) and not capture.is_source
    assert "not running" in get_open_error("pulse")


@pytest.mark.parametrize(
    "arguments", ["dactd.audio.capture.subprocess_main card 0 False", "dactd listen --connect ipc://absent"]
)
def test_capture_and_subscriber_processes_are_not_dumpable(sandbox, arguments):
    append_alsa_configuration(sandbox, ALSA_CARD)
    # The files in /proc/PID belong to root:root if the process is not dumpable, so it must run with another group.
    group = None if os.getegid() else 65534
    options = {"program": [sys.executable, "-m"], "stdin": subprocess.PIPE, "group": group, "cwd": sandbox.directory}
    process = sandbox.start_process(*arguments.split(), **options)
    wait_until(lambda: Path(f"/proc/{process.pid}/status").stat().st_gid == 0)
    assert process.poll() is None
    assert "Max core file size 0 0" in " ".join(Path(f"/proc/{process.pid}/limits").read_text().split())
