"""A private PulseAudio or PipeWire. Each null sink NAME feeds a real source, `NAME.microphone`."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE, to_pcm
from tests.harness.service import wait_until

# scripts/install-test-packages unpacks it there.
PIPEWIRE_ALSA_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dactd-tests/pipewire-alsa")
# Omits only the hardware monitors and the access rules for Flatpak.
WIREPLUMBER_COMPONENTS = """
load_module("metadata")
device_defaults.enable()
stream_defaults.enable()
load_script("intended-roles.lua")
load_script("suspend-node.lua")
"""


class SoundServer:
    """PulseAudio."""

    def __init__(self, sandbox):
        self._sandbox, self._processes = sandbox, []
        self.start()

    def start(self):
        self._modules, self._players = {}, {}
        self._start_daemons()
        wait_until(lambda: self._sandbox.run_process("info", program=["pactl"]).returncode == 0)

    def _start_daemons(self):
        self._start_daemon(
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"),
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={self._sandbox.directory}/pulse.socket",
        )

    def _start_daemon(self, *command):
        environment = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), self._sandbox.directory)
        environment |= dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), "disabled:")
        self._processes.append(self._sandbox.start_process(program=command, env=environment, stderr=subprocess.DEVNULL))

    def kill(self):
        while self._processes:
            self._kill_last_daemon()

    def _kill_last_daemon(self):
        process = self._processes.pop()
        process.kill()
        process.wait()

    def run_pactl(self, *arguments):
        result = self._sandbox.run_process(*arguments, program=["pactl"])
        assert result.returncode == 0, result.stderr
        return result.stdout

    def list_source_names(self):
        return [line.split()[1] for line in self.run_pactl("list", "short", "sources").splitlines()]

    def find_source_output_indices(self, application_name):
        outputs = json.loads(self.run_pactl("--format=json", "list", "source-outputs"))
        return [
            output["index"] for output in outputs if output["properties"].get("application.name") == application_name
        ]

    def set_default_source(self, name):
        self.run_pactl("set-default-source", name)
        wait_until(lambda: self.run_pactl("get-default-source").strip() == name)

    def add_sink(self, name, *options, channels=2):
        """A null sink, with the source `NAME.monitor`."""
        settings = (f"sink_name={name}", "rate=48000", f"channels={channels}", "norewinds=1", *options)
        self._modules[name] = [self.run_pactl("load-module", "module-null-sink", *settings).strip()]
        wait_until(lambda: f"{name}.monitor" in self.list_source_names())

    def add_microphone(self, name, *options, channels=2, room_noise=True):
        """A 48 kHz source, `NAME.microphone`. Without `room_noise` it sends only zeros."""
        self.add_sink(name, *options, channels=channels)
        settings = (f"master={name}.monitor", f"source_name={name}.microphone", f"channels={channels}", *options)
        self._modules[name].append(self.run_pactl("load-module", "module-remap-source", *settings, "remix=no").strip())
        wait_until(lambda: f"{name}.microphone" in self.list_source_names())
        if room_noise:
            self.play_audio(name, np.random.default_rng(0).normal(0, 0.001, 300 * SAMPLE_RATE))

    def remove_microphone(self, name):
        sink, microphone = self._modules.pop(name)
        self.run_pactl("unload-module", microphone)
        for player in self._players.pop(name, []):  # or the server would move them to another sink
            player.kill()
            player.wait()
        self.run_pactl("unload-module", sink)

    def play_audio(self, name, samples, *options):
        """Start to play [sample] or [sample, channel]."""
        path = self._sandbox.create_path(".raw")
        path.write_bytes(to_pcm(samples))
        layout = (
            f"--rate={SAMPLE_RATE}",
            f"--channels={samples[0].size}",
            "--format=s16le",
            "--latency-msec=500",
            *options,
        )
        player = self._sandbox.start_process("--raw", f"--device={name}", *layout, path, program=["paplay"])
        self._players.setdefault(name, []).append(player)
        return player


class PipeWireServer(SoundServer):
    """As on a desktop: with WirePlumber, pipewire-pulse, and pipewire-alsa's plug-in as ALSA's default."""

    def __init__(self, sandbox):
        directory = sandbox.directory
        (directory / "pulse.socket").symlink_to("pulse/native")
        for path, text in (("main.lua.d", WIREPLUMBER_COMPONENTS), ("bluetooth.lua.d", "")):
            (directory / "wireplumber" / path).mkdir(parents=True)
            (directory / "wireplumber" / path / "90-enable-all.lua").write_text(text)
        (plugin,) = PIPEWIRE_ALSA_DIRECTORY.rglob("libasound_module_pcm_pipewire.so")
        with (directory / "alsa.conf").open("a") as configuration:
            configuration.write(f'pcm_type.pipewire.lib "{plugin}"\n')
            for path in sorted(PIPEWIRE_ALSA_DIRECTORY.glob("usr/share/alsa/alsa.conf.d/*.conf")):
                configuration.write(path.read_text())
        super().__init__(sandbox)

    def _start_daemons(self):
        self._start_daemon("pipewire")
        wait_until(lambda: self._sandbox.run_process("info", "0", program=["pw-cli"]).stdout)
        self._start_daemon("wireplumber")
        wait_until(lambda: '"default"' in self._sandbox.run_process("ls", "Metadata", program=["pw-cli"]).stdout)
        self._start_daemon("pipewire-pulse")

    def kill_pipewire_pulse(self):
        self._kill_last_daemon()
