"""Soak test: memory growth and timestamp drift over 40 hours of audio at full speed."""

import json
import subprocess
import tempfile
import threading

import numpy as np

from benchmarks.dataset import build_conversation
from benchmarks.service_process import read_memory_mb
from benchmarks.settings import BenchmarkSettings
from dactd.audio.pcm import SAMPLE_RATE, to_pcm

ROUNDS, SENTENCES_PER_ROUND = 20, 100
TOTAL_SAMPLES = 2**31 + 2**27
SILENT_MINUTE = bytes(2 * SAMPLE_RATE * 60)


def run_soak_test(settings: BenchmarkSettings) -> None:
    """All rounds have the same audio, so each act must start at the same offset in every round."""
    speech_pcm = to_pcm(build_conversation(settings.sample_clips(SENTENCES_PER_ROUND)).audio[: -SAMPLE_RATE // 2])
    speech_pcm = speech_pcm[: len(speech_pcm) // (2 * SAMPLE_RATE) * (2 * SAMPLE_RATE)]
    minutes = (2 * TOTAL_SAMPLES // ROUNDS - len(speech_pcm)) // len(SILENT_MINUTE) + 1
    round_seconds = (len(speech_pcm) + minutes * len(SILENT_MINUTE)) / 2 / SAMPLE_RATE
    starts, memory = [[] for _ in range(ROUNDS)], {}
    with tempfile.TemporaryDirectory() as directory:
        command = settings.build_command("--input", "-", "--print", "--bind", f"ipc://{directory}/events")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:

            def write_audio() -> None:
                for _ in range(ROUNDS):
                    service.stdin.writelines([speech_pcm, *[SILENT_MINUTE] * minutes])
                service.stdin.close()

            threading.Thread(target=write_audio, daemon=True).start()
            events = [json.loads(line) | {"memory": read_memory_mb(service.pid)} for line in service.stdout]
    for act in (event for event in events if event["type"] == "act"):
        round_index, start = divmod(act["start"], round_seconds)
        starts[int(round_index)].append(start)
        memory[int(round_index)] = act["memory"]
    drift = np.median([np.abs(np.array(starts[1]) - start).min() for start in starts[-1]])
    sample_count = ROUNDS * round_seconds * SAMPLE_RATE
    print(f"{sum(map(len, starts))} acts in {sample_count:.3e} samples; drift {1000 * drift:.0f} ms")
    print("MB after each round:", *(f"{megabytes:.0f}" for megabytes in memory.values()))
