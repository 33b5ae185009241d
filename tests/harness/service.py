"""Runs real dactd processes isolated from other services, sound servers and microphones."""

import fcntl
import json
import os
import pty
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from dactd.audio.pcm import to_pcm

TIMEOUT_SECONDS = 60  # only a failing test waits this long
DACTD = (sys.executable, "-m", "dactd")
# Replaces ALSA's whole configuration, so that no real sound card can be opened.
ALSA_CONFIGURATION = "pcm.default { type pulse }\npcm.pulse { type pulse }\n"


def wait_until(condition):
    """Poll `condition`, and return its first truthy result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition is still false after {TIMEOUT_SECONDS} s."
        time.sleep(0.02)
    return result


def find_free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def get_error_line(result, status=1):
    """The only stderr line of a command that exited with `status`."""
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1), result.stderr
    assert result.stderr.startswith("dactd: ")
    return result.stderr


def matches_fields(event, fields):
    return all(event.get(name) == value for name, value in fields.items())


class Subscriber:
    """A plain ZeroMQ SUB socket that stores every event."""

    def __init__(self, endpoint, topics=("",), **options):
        self.events, self.frames, self._closed = [], [], False
        self._read_log = lambda: ""
        connection = zmq.Context.instance().socket(zmq.SUB)
        for name, value in {"linger": 0, "rcvhwm": 0, "reconnect_ivl": 20, **options}.items():
            setattr(connection, name, value)
        for topic in topics:
            connection.subscribe(topic)
        connection.connect(endpoint)
        self._thread = threading.Thread(target=self._receive_events, args=[connection], daemon=True)
        self._thread.start()

    def _receive_events(self, connection):
        with connection:
            while not self._closed:
                if connection.poll(50):
                    self.frames.append(connection.recv_multipart())
                    self.events.append(json.loads(self.frames[-1][1].decode()))

    def close(self):
        self._closed = True
        self._thread.join()

    def get_event_count(self):
        return len(self.events)

    def find_events(self, since=0, **fields):
        return [event for event in self.events[since:] if matches_fields(event, fields)]

    def wait_for_event(self, since=0, count=1, **fields):
        """The first `count` events from index `since` that match `fields`; a single event if `count` is 1."""
        try:
            wait_until(lambda: len(self.find_events(since, **fields)) >= count)
        except AssertionError:
            statuses = self.find_events(type="status")[-2:]
            raise AssertionError(f"No event matches {fields}. Statuses: {statuses}. Log: {self._read_log()}") from None
        events = self.find_events(since, **fields)[:count]
        return events[0] if count == 1 else events

    def wait_for_next_event(self, **fields):
        return self.wait_for_event(self.get_event_count(), **fields)


class Terminal:
    """A pseudo-terminal, that stores its output."""

    def __init__(self, columns=100):
        self._master, self.device = pty.openpty()
        fcntl.ioctl(self.device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self._data = b""
        self._thread = threading.Thread(target=self._read_output, daemon=True)
        self._thread.start()

    def _read_output(self):
        with suppress(OSError):
            while data := os.read(self._master, 65536):
                self._data += data

    def read_output(self):
        """Return the output. Call it after the process has exited."""
        os.close(self.device)
        self._thread.join(TIMEOUT_SECONDS)
        os.close(self._master)
        return self._data.decode()


class ServiceProcess(Subscriber):
    """A service process with a subscriber connected to it."""

    def __init__(self, sandbox, process, endpoint, log_path, topics):
        super().__init__(endpoint, topics)
        self._sandbox, self.process, self.endpoint, self._read_log = sandbox, process, endpoint, log_path.read_text

    @property
    def log(self):
        return self._read_log()

    def write_audio(self, samples):
        self.process.stdin.write(to_pcm(samples))
        self.process.stdin.flush()

    def run_command(self, *arguments):
        return self._sandbox.run_process(*arguments, "--connect", self.endpoint)

    def end_input(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT_SECONDS)

    def stop_process(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT_SECONDS)


class Sandbox(ExitStack):
    def __init__(self):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(prefix="dactd-"))  # short enough for a socket's path
        self.callback(shutil.rmtree, self.directory)
        self._path_count = 0
        (self.directory / "alsa.conf").write_text(ALSA_CONFIGURATION)
        excluded = ("NOTIFY_SOCKET", "PULSE_SOURCE", "NO_COLOR", "COLUMNS", "DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
        excluded += ("PIPEWIRE_CORE", "PIPEWIRE_REMOTE", "PIPEWIRE_RUNTIME_DIR", "PULSE_RUNTIME_PATH")
        self.environment = {name: value for name, value in os.environ.items() if name not in excluded} | {
            "XDG_RUNTIME_DIR": str(self.directory),
            "PULSE_SERVER": f"unix:{self.directory}/pulse.socket",
            "PULSE_COOKIE": f"{self.directory}/pulse.cookie",
            "ALSA_CONFIG_PATH": f"{self.directory}/alsa.conf",
        }

    def create_path(self, suffix=""):
        self._path_count += 1
        return self.directory / f"{self._path_count}{suffix}"

    def create_endpoint(self):
        return f"ipc://{self.create_path()}"

    def start_process(self, *arguments, program=DACTD, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = self.environment | {name: str(value) for name, value in (env or {}).items()}
        process = self.enter_context(subprocess.Popen([*program, *map(str, arguments)], env=environment, **options))
        self.callback(process.kill)
        return process

    def wait_for_process(self, process):
        output, errors = ((data or b"").decode() for data in process.communicate(timeout=5 * TIMEOUT_SECONDS))
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def run_process(self, *arguments, **options):
        return self.wait_for_process(self.start_process(*arguments, **options))

    def run_on_terminal(self, *arguments, columns=100, **options):
        """Run a command on a pseudo-terminal. The result's `stdout` is the terminal's output."""
        terminal = Terminal(columns)
        result = self.run_process(*arguments, stdout=terminal.device, **options)
        result.stdout = terminal.read_output()
        return result

    def create_subscriber(self, endpoint, topics=("",), **options):
        subscriber = Subscriber(endpoint, topics, **options)
        self.callback(subscriber.close)
        return subscriber

    def start_service(self, *arguments, endpoint=None, topics=("",), **options):
        endpoint, log_path = endpoint or self.create_endpoint(), self.create_path(".log")
        with log_path.open("w") as file:
            process = self.start_process(
                *arguments, "--bind", endpoint, **{"stdin": subprocess.PIPE, "stderr": file} | options
            )
        service = ServiceProcess(self, process, endpoint, log_path, topics)
        self.callback(service.close)
        return service
