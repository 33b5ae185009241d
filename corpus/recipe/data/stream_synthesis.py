"""Joins clips into streams like those of a microphone: gaps, overlaps, hesitations, backgrounds and gain control."""

import gzip
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator

from corpus.recipe.augmentation.audio_augmentation import (
    add_noise,
    add_reverb,
    append_filled_pause,
    apply_gain_control,
    compute_speech_rms,
    fade_out,
    find_speech_frames,
    limit_to_telephone_band,
    pad_silence,
    trim_leading_silence,
    trim_reverb,
)
from corpus.recipe.data import tts
from corpus.recipe.data.speech_corpus import Clip
from dactd.audio.decoding import read_audio
from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE, FloatArray
from dactd.recognizer.base import Recognizer

MUSIC_DIRECTORY = Path("/usr/share/games/fillets-ng/music")  # Debian's fillets-ng-data
TREEBANKS = ("cs_cac-ud-dev", "cs_cac-ud-test", "cs_pud-ud-test")
CLIPS_PER_STREAM, MAX_CLIP_SENTENCES, RUNNING_TEXT_INTERVAL = 4, 4, 9
SPEECH_RMS = 0.05
FESTIVAL_SPEED = 1.12


@dataclass(frozen=True)
class SpokenClip:
    texts: tuple[str, ...]  # these three have an item for each sentence
    acts: tuple[str, ...]
    functions: tuple[str, ...]
    start: float  # of the speech, in seconds of the stream
    end: float


@dataclass(frozen=True)
class SyntheticStream:
    scene: str
    audio: FloatArray
    clips: Sequence[SpokenClip]


def read_treebank_sentences(data_directory: Path) -> list[str]:
    lines = (
        line
        for name in TREEBANKS
        for line in gzip.decompress((data_directory / "ud" / f"{name}.conllu.gz").read_bytes()).decode().splitlines()
    )
    return [line.removeprefix("# text = ").strip() for line in lines if line.startswith("# text = ")]


def group_clips(clips: list[Clip]) -> list[list[Clip]]:
    """The clips of each stream, all of one scene. An empty group stands for running text."""
    rng, by_scene, groups, plan = np.random.default_rng(0), defaultdict(list), [], []
    usable = [clip for clip in clips if len(clip.texts) <= MAX_CLIP_SENTENCES]
    for index in rng.permutation(len(usable)):
        by_scene[usable[index].scene].append(usable[index])
    for scene_clips in by_scene.values():
        if rng.random() < 0.6:
            scene_clips.sort(key=lambda clip: clip.speaker)
        groups += map(list, itertools.batched(scene_clips, CLIPS_PER_STREAM, strict=False))
    for count, index in enumerate(rng.permutation(len(groups)), 1):
        plan += [groups[index]] if count % RUNNING_TEXT_INTERVAL else [groups[index], []]
    return plan


def _draw_gap_seconds(rng: Generator) -> float:
    """Negative for an overlap."""
    limits = [(-0.15, 0.03), (0.03, 0.2), (0.2, 0.7), (0.7, 2)]
    return rng.uniform(*limits[np.searchsorted([0.13, 0.55, 0.75], rng.random())])


class StreamSynthesizer:
    def __init__(self, data_directory: Path, clips: list[Clip], recognizer: Recognizer) -> None:
        self._clips, self._recognizer = clips, recognizer
        readable = re.compile(r"[^\W\d_]+(,? [^\W\d_]+){5,22}\.")
        self._running_text = list(filter(readable.fullmatch, read_treebank_sentences(data_directory)))

    def synthesize_dialogue(self, group: list[Clip], rng: Generator) -> SyntheticStream:
        if group:
            return self._join_clips([(clip, clip.load_audio()) for clip in group], rng)
        texts = [self._running_text[index] for index in rng.integers(len(self._running_text), size=2)]
        return self.synthesize_texts([(text,) for text in texts], rng)

    def synthesize_texts(self, turns: Sequence[tuple[str, ...]], rng: Generator) -> SyntheticStream:
        """Festival speaks the sentences of each turn in one breath. They have no labels."""
        voice = tts.VOICES[rng.integers(len(tts.VOICES))]
        waveforms = tts.synthesize_speech([" ".join(turn) for turn in turns], voice)
        items = [
            (Clip("", "festival", voice, turn, (), ()), soxr.resample(audio, SAMPLE_RATE * FESTIVAL_SPEED, SAMPLE_RATE))
            for turn, audio in zip(turns, waveforms, strict=True)
        ]
        return self._join_clips(items, rng)

    def _insert_hesitation(self, audio: FloatArray, rng: Generator) -> FloatArray:
        if len(words := self._recognizer.transcribe(audio).words) < 3:
            return audio
        index = max(int((words[rng.integers(1, len(words))].start - 0.02) * SAMPLE_RATE), 4 * FRAME_SAMPLES)
        prefix = fade_out(audio, index, FRAME_SAMPLES)
        if rng.random() < 0.4:
            prefix = append_filled_pause(prefix, rng)
        return np.concatenate([pad_silence(prefix, 0, rng.uniform(0.15, 0.9)), audio[index:]])

    def _join_clips(self, items: list[tuple[Clip, FloatArray]], rng: Generator) -> SyntheticStream:
        speed = np.exp(rng.uniform(-0.15, 0.15)) if rng.random() < 0.4 else 1
        is_dry = rng.random() < 0.8
        stream = np.zeros(180 * SAMPLE_RATE, np.float32)
        offset, end, spoken_clips = int(1.5 * SAMPLE_RATE), 0, []
        for clip, audio in items:
            audio = trim_leading_silence(soxr.resample(audio, SAMPLE_RATE * speed, SAMPLE_RATE))
            audio = trim_reverb(audio) if is_dry else audio
            if len(clip.texts) == 1 and len(audio) < 5 * SAMPLE_RATE and rng.random() < 0.2:
                audio = self._insert_hesitation(audio, rng)
            audio = audio * (SPEECH_RMS / compute_speech_rms(audio) * 10 ** (rng.normal(0, 1.5) / 20))
            stream[offset : offset + len(audio)] += audio
            start, end = offset + (find_speech_frames(audio)[[0, -1]] + [0, 1]) * FRAME_SAMPLES
            spoken_clips.append(
                SpokenClip(clip.texts, clip.acts, clip.functions, start / SAMPLE_RATE, end / SAMPLE_RATE)
            )
            offset = end + int(_draw_gap_seconds(rng) * SAMPLE_RATE)
        audio = self._add_environment(stream[: end + int(1.6 * SAMPLE_RATE)], rng)
        return SyntheticStream(items[0][0].scene, audio, spoken_clips)

    def _draw_background(self, sample_count: int, is_babble: bool, rng: Generator) -> FloatArray:
        if is_babble:
            indices = rng.integers(len(self._clips), size=12)
            source, track_count = (
                np.concatenate([self._clips[index].load_audio() for index in indices])[::-1],
                rng.integers(4, 9),
            )
        else:
            paths = sorted(MUSIC_DIRECTORY.glob("*.ogg"))
            source, track_count = read_audio(paths[rng.integers(len(paths))]), 1
        return sum(np.resize(np.roll(source, rng.integers(len(source))), sample_count) for _ in range(track_count))

    def _add_environment(self, audio: FloatArray, rng: Generator) -> FloatArray:
        if rng.random() < 0.12:
            audio = add_reverb(audio, rng, rng.uniform(0.3, 0.7), rng.uniform(2, 8))
        if (draw := rng.random()) < 0.22:
            background = self._draw_background(len(audio), draw < 0.13, rng)
            audio = (audio + background / background.std() * SPEECH_RMS * 10 ** (-rng.uniform(9, 20) / 20)).astype("f")
        audio = add_noise(audio, rng.uniform(15, 45), rng, rng.choice([0, 0, 0.7, 0.95]))
        if rng.random() < 0.1:
            audio = apply_gain_control(audio, rng)
        return limit_to_telephone_band(audio) if rng.random() < 0.1 else audio
