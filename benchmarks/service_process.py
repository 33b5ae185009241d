"""Runs a service as a subprocess, plays audio to it in real time, and collects its events."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import zmq

from dactd.audio.pcm import FRAME_SAMPLES, FRAME_SECONDS, SAMPLE_RATE, FloatArray, to_pcm
from dactd.events import Event

DRAIN_TIMEOUT_SECONDS = 60


def read_memory_mb(pid: int, field: str = "VmRSS") -> float:
    """Returns 0 if the process has exited."""
    rows = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return next((int(row[1]) * 1024 / 1e6 for row in rows if row[0] == f"{field}:"), 0)


class ServiceProcess:
    """A running service with a subscriber to its acts, partials and statuses."""

    def __init__(self, process: subprocess.Popen, socket: zmq.Socket) -> None:
        self.process, self._socket = process, socket
        self._clock_origin = time.monotonic()
        self.start_seconds = self.peak_memory_mb = 0.0

    def _get_elapsed_seconds(self) -> float:
        return time.monotonic() - self._clock_origin

    def _receive_events(self) -> list[Event]:
        if not self._socket.poll(100):
            return []
        return [json.loads(self._socket.recv_multipart()[1]) | {"received": self._get_elapsed_seconds()}]

    def wait_until_listening(self, stream_count: int) -> None:
        listening = set()
        while len(listening) < stream_count:
            assert self.process.poll() is None, "the service exited during startup"
            listening |= {event["stream"] for event in self._receive_events() if event.get("state") == "listening"}
        self.start_seconds = self._get_elapsed_seconds()

    def play_audio(self, audio: FloatArray, audio_pipe: BinaryIO | None) -> list[Event]:
        """Write `audio` in real time. Each event gets a `received` time, in seconds from the start of `audio`."""
        self._clock_origin, events = time.monotonic(), []

        def write_audio() -> None:
            for start in range(0, len(audio), FRAME_SAMPLES):
                time.sleep(max(0, start / SAMPLE_RATE + FRAME_SECONDS - self._get_elapsed_seconds()))
                if audio_pipe:
                    audio_pipe.write(to_pcm(audio[start : start + FRAME_SAMPLES]))

        (writer := threading.Thread(target=write_audio, daemon=True)).start()
        while writer.is_alive():
            events += self._receive_events()
        self.peak_memory_mb = read_memory_mb(self.process.pid, "VmHWM")
        return events

    def drain_events(self) -> list[Event]:
        """Closes stdin and receives events until the service exits, so that a backlog counts as late, not missed."""
        self.process.stdin.close()
        events, deadline = [], time.monotonic() + DRAIN_TIMEOUT_SECONDS
        while ((received := self._receive_events()) or self.process.poll() is None) and time.monotonic() < deadline:
            events += received
        assert not self.process.returncode, f"the service exited with status {self.process.returncode}"
        return events

    def read_cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def run_service(command: list[str], stream_count: int = 1) -> Iterator[ServiceProcess]:
    """Appends `--bind` and a temporary endpoint to `command`."""
    with tempfile.TemporaryDirectory() as directory, zmq.Context() as context, context.socket(zmq.SUB) as socket:
        for topic in ("act", "partial", "status"):
            socket.subscribe(topic)
        socket.connect(endpoint := f"ipc://{directory}/events")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        with subprocess.Popen([*command, "--bind", endpoint], **pipes) as process:
            try:
                (service := ServiceProcess(process, socket)).wait_until_listening(stream_count)
                yield service
            finally:
                process.terminate()


@contextlib.contextmanager
def create_virtual_microphone(channel_count: int) -> Iterator[BinaryIO]:
    """A pipe into the default source of a private PulseAudio server."""
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        source = f"module-pipe-source file={directory}/audio format=s16le rate={SAMPLE_RATE} channels={channel_count}"
        modules = [f"--load=module-native-protocol-unix auth-anonymous=1 socket={directory}/server", f"--load={source}"]
        environment = {"HOME": directory, "XDG_RUNTIME_DIR": directory}
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", *modules]
        server = stack.enter_context(subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL))
        stack.callback(server.terminate)
        os.environ["PULSE_SERVER"] = f"unix:{directory}/server"
        stack.callback(os.environ.pop, "PULSE_SERVER")
        while not Path(directory, "audio").exists():
            assert server.poll() is None, "pulseaudio exited during startup"
            time.sleep(0.05)
        yield stack.enter_context(Path(directory, "audio").open("wb", buffering=0))


@contextlib.contextmanager
def repeat_each_frame(action: Callable[[], object]) -> Iterator[None]:
    stopped = threading.Event()

    def repeat_action() -> None:
        while not stopped.wait(FRAME_SECONDS):
            action()

    (thread := threading.Thread(target=repeat_action)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
