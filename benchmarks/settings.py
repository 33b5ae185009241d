"""The options of a benchmark run, and the input that they select."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus.recipe.data.speech_corpus import Clip, read_clips, select_held_out_scenes

SYSTEMS = ("dactd", "pipecat", "timer")
SCENARIOS = ("single", "continuous", "babble", "music", "recordings")


@dataclass(frozen=True)
class BenchmarkSettings:
    data_directory: Path
    work_directory: Path  # caches the standard ONNX export
    pipeline: str
    systems: Sequence[str]
    scenarios: Sequence[str]
    sentence_count: int  # per real-time run
    recording_count: int | None
    use_transformers: bool

    def sample_clips(self, count: int | None = None, seed: int = 1) -> list[Clip]:
        """Single-sentence clips of the held-out scenes, in random order."""
        all_clips = read_clips(self.data_directory)
        held_out_scenes = select_held_out_scenes(all_clips)
        clips = [clip for clip in all_clips if len(clip.texts) == 1 and clip.scene in held_out_scenes]
        return [clips[index] for index in np.random.default_rng(seed).permutation(len(clips))[:count]]

    def list_recordings(self) -> list[Path]:
        return sorted(self.data_directory.glob("recordings/news-*.ogg"))[: self.recording_count]

    def build_command(self, *arguments: object) -> list[str]:
        return [sys.executable, "-m", "dactd", *map(str, arguments), "--pipeline", self.pipeline]
