"""Real-time benchmarks: the latency from the end of a sentence to its act at a subscriber, and the idle CPU load."""

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import dataset
from benchmarks.baselines import ensure_standard_export
from benchmarks.dataset import SyntheticConversation, build_conversation, generate_room_noise
from benchmarks.metrics import remove_clock_offset, select_acts, summarize_conversations, summarize_recordings
from benchmarks.service_process import ServiceProcess, create_virtual_microphone, repeat_each_frame, run_service
from benchmarks.settings import BenchmarkSettings
from corpus.recipe.data.speech_corpus import AUDIO_DIRECTORY
from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE, FloatArray, to_pcm
from dactd.events import Event
from dactd.settings import SHIPPED_PIPELINES

STREAM_COUNT = 4
MIN_PAUSES = (0.08, 0.3, 0.6)
BACKLOG_SECONDS = 10  # of extra room noise: a microphone has no end of input, after which late acts could be drained
SHORT_CLIP_SECONDS, LONG_CLIP_COUNT = 3, 10
SILENT_ROOM_SECONDS, HOUSEHOLD_SECONDS = 30, 120

type Summarizer = Callable[[Sequence[Event]], str]


def _print_result(title: str, summary: str, service: ServiceProcess) -> None:
    memory = f", {service.peak_memory_mb:.0f} MB" if service.peak_memory_mb else ""
    print(f"{title:20} {summary}; start {service.start_seconds:.1f} s{memory}", flush=True)


def _create_summarizer(conversation: SyntheticConversation) -> Summarizer:
    return lambda events: summarize_conversations([(conversation.sentences, events)])


def _build_scenario(settings: BenchmarkSettings, name: str) -> tuple[FloatArray, Summarizer]:
    clips = settings.sample_clips(settings.sentence_count)
    match name:
        case "recordings":
            paths, pause = settings.list_recordings(), generate_room_noise(dataset.TRAILING_SECONDS * SAMPLE_RATE) / 10
            audio = np.concatenate([part for path in paths for part in (dataset.read_recording(path), pause)])
            return audio, functools.partial(summarize_recordings, dataset.read_reference_sentences(paths))
        case "continuous":
            [conversation] = dataset.build_continuous_conversations(settings, 1)
        case "babble":
            conversation = build_conversation(clips, background=dataset.build_babble(settings))
        case "music":
            conversation = build_conversation(clips, background=dataset.build_music())
        case _:
            conversation = build_conversation(clips)
    return conversation.audio, _create_summarizer(conversation)


def _build_stdin_command(settings: BenchmarkSettings, system: str = "dactd") -> list[str]:
    if system == "dactd":
        return settings.build_command("--input", "-")
    encoder_path = ensure_standard_export(settings.work_directory)
    return [sys.executable, "-m", "benchmarks.baseline_service", system, str(encoder_path)]


def _measure_stdin(command: list[str], title: str, audio: FloatArray, summarize: Summarizer) -> None:
    with run_service(command) as service:
        events = service.play_audio(audio, service.process.stdin) + service.drain_events()
    _print_result(title, summarize(events), service)


def _measure_replay(settings: BenchmarkSettings, title: str, conversation: SyntheticConversation) -> None:
    soundfile.write(path := settings.work_directory / "conversation.wav", conversation.audio, SAMPLE_RATE)
    with run_service(settings.build_command("replay", path, "--wait-for", 1)) as service:
        events = service.play_audio(conversation.audio, None) + service.drain_events()
    _print_result(title, _create_summarizer(conversation)(events), service)


def _measure_microphone(settings: BenchmarkSettings, title: str, conversations: list[SyntheticConversation]) -> None:
    """Each conversation is one channel of the microphone, and one stream of the service."""
    sample_count = max(len(conversation.audio) for conversation in conversations) + BACKLOG_SECONDS * SAMPLE_RATE
    audio = np.column_stack(
        [np.append(item.audio, generate_room_noise(sample_count - len(item.audio))) for item in conversations]
    )
    streams = [str(index + 1) for index in range(len(conversations))]
    command = settings.build_command(*(f"--input={stream}=default#{stream}" for stream in streams))
    with create_virtual_microphone(len(streams)) as audio_pipe, contextlib.ExitStack() as stack:
        # A stream reports "listening" only while it receives audio.
        with repeat_each_frame(lambda: audio_pipe.write(to_pcm(audio[:FRAME_SAMPLES]))):
            service = stack.enter_context(run_service(command, len(streams)))
        events = service.play_audio(audio, audio_pipe)
    runs, lost_seconds = [], 0.0
    for stream, conversation in zip(streams, conversations, strict=True):
        stream_events = [event for event in events if event["stream"] == stream]
        labels = remove_clock_offset(conversation.sentences, stream_events, service.start_seconds)
        runs.append((conversation.sentences, labels))
        lost_seconds += max((event.get("lost_seconds", 0) for event in stream_events), default=0)
    _print_result(title, f"{summarize_conversations(runs)}; lost {lost_seconds:.2f} s", service)


def measure_scenarios(settings: BenchmarkSettings) -> None:
    for scenario in settings.scenarios:
        audio, summarize = _build_scenario(settings, scenario)
        for system in settings.systems:
            _measure_stdin(_build_stdin_command(settings, system), f"{scenario}, {system}", audio, summarize)


def measure_tradeoff(settings: BenchmarkSettings) -> None:
    """Latency against over-segmentation, as `min_pause` grows."""
    audio, summarize = _build_scenario(settings, "single")
    parent = settings.pipeline if settings.pipeline in SHIPPED_PIPELINES else str(Path(settings.pipeline).resolve())
    for min_pause in MIN_PAUSES:
        path = settings.work_directory / "tradeoff.toml"
        path.write_text(f"extends = {json.dumps(parent)}\n[segmenter]\nmin_pause = {min_pause}\n")
        command = _build_stdin_command(replace(settings, pipeline=str(path)))
        _measure_stdin(command, f"min_pause {min_pause} s", audio, summarize)


def measure_interfaces(settings: BenchmarkSettings) -> None:
    durations = {clip: soundfile.info(AUDIO_DIRECTORY / clip.name).duration for clip in settings.sample_clips()}
    clip_sets = {
        "short": [clip for clip, seconds in durations.items() if seconds < SHORT_CLIP_SECONDS],
        "long": sorted(durations, key=durations.get, reverse=True)[:LONG_CLIP_COUNT],
    }
    for name, clips in clip_sets.items():
        conversation = build_conversation(clips[: settings.sentence_count])
        seconds = [sentence.end - sentence.start for sentence in conversation.sentences]
        print(f"{name} sentences: {min(seconds):.1f} to {max(seconds):.1f} s")
        summarize = _create_summarizer(conversation)
        _measure_stdin(_build_stdin_command(settings), f"{name}, stdin", conversation.audio, summarize)
        _measure_replay(settings, f"{name}, replay", conversation)
        _measure_microphone(settings, f"{name}, microphone", [conversation])


def measure_streams(settings: BenchmarkSettings) -> None:
    conversations = dataset.build_continuous_conversations(settings, STREAM_COUNT)
    _measure_microphone(settings, f"{STREAM_COUNT} microphones", conversations)


def measure_idle_load(settings: BenchmarkSettings) -> None:
    rooms = {
        "silent room": generate_room_noise(SILENT_ROOM_SECONDS * SAMPLE_RATE),
        "household sounds": dataset.build_household_sounds(settings, HOUSEHOLD_SECONDS),
    }
    with run_service(_build_stdin_command(settings)) as service:
        for title, audio in rooms.items():
            initial_cpu_seconds, seconds = service.read_cpu_seconds(), len(audio) / SAMPLE_RATE
            acts = select_acts(service.play_audio(audio, service.process.stdin))
            load = (service.read_cpu_seconds() - initial_cpu_seconds) / seconds
            print(f"{title:20} {load:.1%} of one core, {len(acts)} acts in {seconds:.0f} s", flush=True)
