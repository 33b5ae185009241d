"""Throughput of `dactd label` on clips, long files and text. The baselines run recognition only."""

import io
import json
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.baseline_service import TimerTurnDetector, read_frames, segment_turns
from benchmarks.baselines import (
    WINDOW_SECONDS,
    ensure_standard_export,
    load_onnx_transcriber,
    load_transformers_transcriber,
)
from benchmarks.dataset import build_conversation, read_recording, read_reference_sentences
from benchmarks.metrics import compute_wer
from benchmarks.service_process import read_memory_mb
from benchmarks.settings import BenchmarkSettings
from corpus.recipe.data.speech_corpus import AUDIO_DIRECTORY, read_table
from dactd.api import Labeller
from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE, FloatArray, to_pcm

CLIP_COUNT, LONG_MINUTES, SHORT_MINUTES = 100, 60, 6


def measure_label_command(title: str, settings: BenchmarkSettings, *arguments: object) -> tuple[float, list[str]]:
    """Wall-clock seconds, and the text of each act."""
    start_time, texts, peak_mb = time.perf_counter(), [], 0.0
    with subprocess.Popen(settings.build_command("label", *arguments), stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            texts.append(json.loads(line)["text"])
            peak_mb = read_memory_mb(process.pid, "VmHWM") or peak_mb
    assert process.returncode == 0
    seconds = time.perf_counter() - start_time
    print(f"{title}: dactd {seconds:.1f} s including startup, {len(texts)} acts, {peak_mb:.0f} MB", flush=True)
    return seconds, texts


def measure_iteration_seconds(results: Iterable[object]) -> float:
    start_time = time.perf_counter()
    deque(results, maxlen=0)
    return time.perf_counter() - start_time


def measure_labeller(settings: BenchmarkSettings, paths: list[Path]) -> float:
    """Wall-clock seconds after loading."""
    labeller = Labeller(settings.pipeline)
    labeller.label_file(AUDIO_DIRECTORY / settings.sample_clips(1)[0].name)  # loads the recognizer
    start_time = time.perf_counter()
    with ThreadPoolExecutor(labeller.workers) as executor:
        list(executor.map(labeller.label_file, paths))
    seconds = time.perf_counter() - start_time
    print(f"  dactd's Labeller {seconds:.1f} s after loading", flush=True)
    return seconds


def compare_with_baselines(
    title: str, settings: BenchmarkSettings, paths: list[Path], load_utterances: Callable[[], Iterable[FloatArray]]
) -> None:
    """`load_utterances` yields the segmented audio for the baselines."""
    command_seconds, _ = measure_label_command(title, settings, *paths)
    api_seconds = measure_labeller(settings, paths)
    baselines = {"onnx": load_onnx_transcriber(ensure_standard_export(settings.work_directory))}
    if settings.use_transformers:
        baselines["transformers"] = load_transformers_transcriber("bfloat16")
    for name, transcribe in baselines.items():
        transcribe(next(iter(load_utterances())))  # warm-up
        baseline_seconds = measure_iteration_seconds(map(transcribe, load_utterances()))
        print(
            f"  {name} {baseline_seconds:.1f} s after loading: {baseline_seconds / command_seconds:.2f}× the command, "
            f"{baseline_seconds / api_seconds:.2f}× the Labeller"
        )


def measure_text(settings: BenchmarkSettings) -> None:
    lines = [
        row["text"] for name in ("callers.tsv", "speech.tsv") for row in read_table(settings.data_directory / name)
    ]
    start_time = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(settings.build_command("label", "--text", "-"), **pipes) as process:
        process.stdin.write("Kdy to jede?\n")
        process.stdout.readline()
        first_result_time = time.perf_counter()
        process.communicate("\n".join(part for line in lines for part in line.split(" | ")))
    line_rate = sum(line.count(" | ") + 1 for line in lines) / (time.perf_counter() - first_result_time)
    print(f"first result after {first_result_time - start_time:.2f} s, then {line_rate:.0f} lines/s")


def measure_clips(settings: BenchmarkSettings) -> None:
    paths = [AUDIO_DIRECTORY / clip.name for clip in settings.sample_clips(CLIP_COUNT)]
    measure_label_command("one clip", settings, paths[0])
    measure_label_command(f"{CLIP_COUNT} clips, --whole", settings, "--whole", *paths)
    compare_with_baselines(f"{CLIP_COUNT} clips", settings, paths, lambda: map(read_audio, paths))


def read_turns(path: Path) -> Iterable[FloatArray]:
    frames = read_frames(io.BytesIO(to_pcm(read_audio(path))).read)
    return (samples for _, samples in segment_turns(frames, TimerTurnDetector()))


def measure_long_file(settings: BenchmarkSettings) -> None:
    audio = build_conversation(settings.sample_clips() * 3).audio
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "talk.flac")
        soundfile.write(path, audio[: SHORT_MINUTES * 60 * SAMPLE_RATE], SAMPLE_RATE)
        measure_label_command(f"{SHORT_MINUTES} minutes", settings, path)
        soundfile.write(path, audio[: LONG_MINUTES * 60 * SAMPLE_RATE], SAMPLE_RATE)
        compare_with_baselines(f"{LONG_MINUTES} minutes", settings, [path], lambda: read_turns(path))


def measure_recordings(settings: BenchmarkSettings) -> None:
    """Both systems read the same WAV files, which have no timestamp gaps."""
    recordings, encoder_path = settings.list_recordings(), ensure_standard_export(settings.work_directory)
    references, window_samples = read_reference_sentences(recordings), WINDOW_SECONDS * SAMPLE_RATE
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{recording.stem}.wav") for recording in recordings]
        for recording, path in zip(recordings, paths, strict=True):
            soundfile.write(path, read_recording(recording), SAMPLE_RATE)
        audio_seconds = sum(soundfile.info(path).duration for path in paths)
        command_seconds, texts = measure_label_command(f"{audio_seconds:.0f} s of news", settings, *paths)
        start_time = time.perf_counter()
        transcribe = load_onnx_transcriber(encoder_path)
        load_seconds = time.perf_counter() - start_time
        baseline_texts = [
            transcribe(window)
            for audio in map(read_audio, paths)
            for window in np.split(audio, range(window_samples, len(audio) - SAMPLE_RATE, window_samples))
        ]
        baseline_seconds = time.perf_counter() - start_time
    print(
        f"  onnx in {WINDOW_SECONDS} s windows {baseline_seconds:.1f} s including {load_seconds:.1f} s of loading: "
        f"{baseline_seconds / command_seconds:.2f}× the command"
    )
    print(f"  WER: dactd {compute_wer(references, texts):.1%}, onnx {compute_wer(references, baseline_texts):.1%}")
