"""Benchmark audio: synthetic conversations of held-out clips, their backgrounds, and news recordings."""

import itertools
import math
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.settings import BenchmarkSettings
from corpus.recipe.augmentation.audio_augmentation import (
    compute_speech_rms,
    find_speech_frames,
    pad_silence,
    trim_leading_silence,
    trim_reverb,
)
from corpus.recipe.data.speech_corpus import Clip, read_clips
from dactd.audio.decoding import read_audio, read_blocks
from dactd.audio.pcm import FRAME_SECONDS, SAMPLE_RATE, FloatArray, from_pcm

MUSIC_DIRECTORY = Path("/usr/share/games/fillets-ng/music")
SPEECH_RMS = 0.05
ROOM_SNR_DB, BACKGROUND_SNR_DB = 35, 12
HOUSEHOLD_SOUND_RMS = SPEECH_RMS / 2  # the source is twice as far from the microphone as the speaker
PAUSE_SECONDS, CONTINUOUS_GAP_SECONDS, HOUSEHOLD_GAP_SECONDS = (1.5, 2.0), (0, 0.15), (2, 5)
TRAILING_SECONDS = 4  # longer than any system's endpoint timeout
CONTINUOUS_TURN_LENGTH = 4
BABBLE_TRACK_COUNT, BABBLE_CLIP_COUNT = 6, 40
MUSIC_BLOCK_RANGE = (20, 50)  # 10 to 25 s of each track


@dataclass(frozen=True)
class ReferenceSegment:
    clip: Clip
    start: float
    end: float  # of the last frame within 20 dB of the loudest

    def accepts_act(self, act: str) -> bool:
        return act in self.clip.acts[0].split("/")


@dataclass(frozen=True)
class SyntheticConversation:
    audio: FloatArray
    sentences: list[ReferenceSegment]


def generate_room_noise(sample_count: int, seed: int = 0) -> FloatArray:
    return np.random.default_rng(seed).standard_normal(sample_count, np.float32) * SPEECH_RMS / 10 ** (ROOM_SNR_DB / 20)


def build_conversation(
    clips: Sequence[Clip], turn_length: int = 1, background: FloatArray | None = None, seed: int = 1
) -> SyntheticConversation:
    """Joins trimmed, normalized `clips`, with a pause before every `turn_length` of them.

    `background` is looped at BACKGROUND_SNR_DB, in place of the room noise.
    """
    rng = np.random.default_rng(seed)
    parts, sentences, seconds = [], [], 0.0
    for index, clip in enumerate(clips):
        gap_seconds = rng.uniform(*(CONTINUOUS_GAP_SECONDS if index % turn_length else PAUSE_SECONDS))
        audio = trim_reverb(clip.load_audio())
        audio = trim_leading_silence(audio) if index % turn_length else audio
        start, end = seconds + gap_seconds + (find_speech_frames(audio)[[0, -1]] + [0, 1]) * FRAME_SECONDS
        sentences.append(ReferenceSegment(clip, start, end))
        parts.append(pad_silence(audio * SPEECH_RMS / compute_speech_rms(audio), gap_seconds, 0))
        seconds += len(parts[-1]) / SAMPLE_RATE
    speech = pad_silence(np.concatenate(parts), 0, TRAILING_SECONDS)
    if background is None:
        return SyntheticConversation(speech + generate_room_noise(len(speech), seed), sentences)
    noise = np.resize(background, len(speech))
    return SyntheticConversation(speech + noise / noise.std() * SPEECH_RMS / 10 ** (BACKGROUND_SNR_DB / 20), sentences)


def build_continuous_conversations(settings: BenchmarkSettings, count: int) -> list[SyntheticConversation]:
    """Each turn has one speaker. No two conversations have a clip in common."""
    clips = [clip for clip in settings.sample_clips() if clip.speaker != "other"]  # "other" is many voices
    turns = [
        turn
        for _, group in itertools.groupby(sorted(clips, key=lambda clip: clip.speaker), lambda clip: clip.speaker)
        for turn in itertools.batched(group, CONTINUOUS_TURN_LENGTH, strict=False)
        if len(turn) == CONTINUOUS_TURN_LENGTH
    ]
    np.random.default_rng(0).shuffle(turns)
    turns = turns[: count * math.ceil(settings.sentence_count / CONTINUOUS_TURN_LENGTH)]
    return [
        build_conversation(list(itertools.chain(*turns[index::count])), CONTINUOUS_TURN_LENGTH, seed=index)
        for index in range(count)
    ]


def build_babble(settings: BenchmarkSettings) -> FloatArray:
    """The speech is time-reversed, so that the background has no words."""
    rng, clips = np.random.default_rng(0), [clip for clip in read_clips(settings.data_directory) if len(clip.texts) > 1]
    speech = np.concatenate([clips[index].load_audio() for index in rng.permutation(len(clips))[:BABBLE_CLIP_COUNT]])
    return np.sum([np.roll(speech[::-1], shift) for shift in rng.integers(len(speech), size=BABBLE_TRACK_COUNT)], 0)


def build_music() -> FloatArray:
    if not (paths := sorted(MUSIC_DIRECTORY.glob("rybky*.ogg"))):
        raise SystemExit(f"{MUSIC_DIRECTORY} has no music. Install the Debian package fillets-ng-data.")
    excerpts = [list(itertools.islice(read_blocks(path), *MUSIC_BLOCK_RANGE)) for path in paths]
    return np.concatenate([excerpt / excerpt.std() for excerpt in map(np.concatenate, filter(None, excerpts))])


def build_household_sounds(settings: BenchmarkSettings, seconds: int) -> FloatArray:
    rng, paths = np.random.default_rng(0), sorted(settings.data_directory.glob("noise/test/*.ogg"))
    audio = np.zeros(0, np.float32)
    while len(audio) < seconds * SAMPLE_RATE:
        sound = read_audio(paths[rng.integers(len(paths))])
        sound = sound * HOUSEHOLD_SOUND_RMS / compute_speech_rms(sound)
        audio = np.append(audio, pad_silence(sound, rng.uniform(*HOUSEHOLD_GAP_SECONDS), 0))
    return audio[: seconds * SAMPLE_RATE] + generate_room_noise(seconds * SAMPLE_RATE)


def read_recording(path: Path) -> FloatArray:
    """Unlike `read_audio`, it inserts no silence at timestamp gaps, which these files have inside sentences."""
    command = ["ffmpeg", "-v", "fatal", "-i", path, "-ac", "1", "-ar", str(SAMPLE_RATE), "-f", "s16le", "-"]
    return from_pcm(subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout)


def read_reference_sentences(recordings: Sequence[Path]) -> list[str]:
    return [line for path in recordings for line in path.with_suffix(".txt").read_text("utf-8").splitlines()]
