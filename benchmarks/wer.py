"""Word error rate of fp32, int8, and int8 with the key/value prefix, on half of the held-out clips."""

import jiwer

from benchmarks.baselines import Transcriber, load_transformers_transcriber
from benchmarks.settings import BenchmarkSettings
from corpus.recipe.data.speech_corpus import read_clips, select_held_out_scenes
from corpus.recipe.data.text_corpus import tokenize_lowercase
from dactd.audio.pcm import SAMPLE_RATE
from dactd.pipeline.components import count_usable_cores
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.model import ParakeetRecognizer
from dactd.utils.filesystem import Cache, get_asset_path

DURATION_RANGES = ((1, 3), (3, 8), (8, 25))  # seconds


def _load_int8_recognizer(use_prefix: bool) -> Transcriber:
    model = ParakeetRecognizer(
        ensure_exported_model(Cache(), None), get_asset_path("anchor.npy") if use_prefix else None, count_usable_cores()
    )
    return lambda samples: model.transcribe(samples).text


def measure_wer(settings: BenchmarkSettings) -> None:
    all_clips = read_clips(settings.data_directory)
    held_out_scenes = select_held_out_scenes(all_clips)
    recordings = [(clip, clip.load_audio()) for clip in all_clips if clip.scene in held_out_scenes][::2]
    recordings = [
        (clip, audio)
        for clip, audio in recordings
        if DURATION_RANGES[0][0] <= len(audio) / SAMPLE_RATE < DURATION_RANGES[-1][1]
    ]
    references = [" ".join(tokenize_lowercase(" ".join(clip.texts))) for clip, _ in recordings]
    systems = {"int8": _load_int8_recognizer(False), "with prefix": _load_int8_recognizer(True)}
    if settings.use_transformers:
        systems["fp32"] = load_transformers_transcriber("float32")
    for name, transcribe in systems.items():
        hypotheses = [" ".join(tokenize_lowercase(transcribe(audio))) for _, audio in recordings]
        for low, high in (*DURATION_RANGES, (DURATION_RANGES[0][0], DURATION_RANGES[-1][1])):
            indices = [index for index, (_, audio) in enumerate(recordings) if low <= len(audio) / SAMPLE_RATE < high]
            error_rate = jiwer.wer([references[index] for index in indices], [hypotheses[index] for index in indices])
            print(f"{name:12} {low}–{high} s, {len(indices)} clips: {error_rate:.3f}", flush=True)
