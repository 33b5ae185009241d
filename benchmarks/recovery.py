"""Shutdown latency after a signal, and reconnection latency after a microphone failure."""

import functools
import signal
import subprocess
import time
from collections.abc import Callable

import numpy as np

from benchmarks.settings import BenchmarkSettings
from tests.harness.service import Sandbox
from tests.harness.sound_server import SoundServer


def print_duration(label: str, action: Callable[[], object]) -> None:
    start_time = time.monotonic()
    action()
    print(f"{label}: {time.monotonic() - start_time:.2f} s", flush=True)


def measure_shutdown(settings: BenchmarkSettings, sandbox: Sandbox) -> None:
    speech = np.concatenate([clip.load_audio() for clip in settings.sample_clips(8)])
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        for state in ("starting", "listening", "decoding"):
            service = sandbox.start_service("--input", "-", "--pipeline", settings.pipeline, stdout=subprocess.DEVNULL)
            service.wait_for_event(state="starting" if state == "starting" else "listening")
            if state == "decoding":
                service.write_audio(speech)
            print_duration(f"{signal_number.name} while {state}", functools.partial(service.stop, signal_number))


def measure_reconnection(settings: BenchmarkSettings, sandbox: Sandbox) -> None:
    server = SoundServer(sandbox)
    service = sandbox.start_service("--input", "desk.microphone", "--pipeline", settings.pipeline)
    failures = {
        "absent at the start": lambda: None,
        "unplugged": lambda: server.remove_microphone("desk"),
        "sound server restarted": lambda: (server.kill(), server.start()),
    }
    for label, inject_failure in failures.items():
        inject_failure()
        service.wait_for_next_event(state="no_input")
        server.add_microphone("desk")
        print_duration(f"listening again, {label}", lambda: service.wait_for_next_event(state="listening"))


def measure_recovery(settings: BenchmarkSettings) -> None:
    with Sandbox() as sandbox:
        measure_shutdown(settings, sandbox)
        measure_reconnection(settings, sandbox)
