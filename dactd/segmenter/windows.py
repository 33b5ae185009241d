"""Cuts a recording's speech into windows for one encoder pass each, and skips the rest."""

from collections.abc import Iterable, Iterator

from dactd.audio.pcm import FRAME_SECONDS
from dactd.segmenter.sentence_segmenter import MIN_VOICE_FRAMES, get_max_pause_frames
from dactd.segmenter.utterance import UtteranceBuffer
from dactd.segmenter.vad import VadFrame
from dactd.settings import SegmenterSettings

MIN_WINDOW_FRAMES, MAX_WINDOW_FRAMES = round(8 / FRAME_SECONDS), round(28 / FRAME_SECONDS)
CUT_PAUSE_FRAMES = round(0.6 / FRAME_SECONDS)  # ends a window of at least MIN_WINDOW_FRAMES
TRAILING_FRAMES = round(0.3 / FRAME_SECONDS)  # kept of a pause, for a soft ending that the VAD missed


def _build_window(frames: list[VadFrame]) -> Iterator[UtteranceBuffer]:
    voice_indices = [index for index, frame in enumerate(frames) if not frame.silence_frame_count]
    if len(voice_indices) >= MIN_VOICE_FRAMES:
        window = UtteranceBuffer(frames[voice_indices[0]])
        for frame in frames[voice_indices[0] : voice_indices[-1] + 1 + TRAILING_FRAMES]:
            window.append(frame)
        yield window


def cut_windows(frames: Iterable[VadFrame], settings: SegmenterSettings) -> Iterator[UtteranceBuffer]:
    max_pause_frames = get_max_pause_frames(settings)
    collected: list[VadFrame] = []
    for frame in frames:
        if collected or not frame.silence_frame_count:
            collected.append(frame)
        is_long = len(collected) >= MIN_WINDOW_FRAMES
        if collected and frame.silence_frame_count >= (CUT_PAUSE_FRAMES if is_long else max_pause_frames):
            yield from _build_window(collected)
            collected = []
        elif len(collected) >= MAX_WINDOW_FRAMES:
            candidates = range(MAX_WINDOW_FRAMES // 2, MAX_WINDOW_FRAMES)
            end = 1 + max(candidates, key=lambda index: (collected[index].silence_frame_count, -collected[index].dbfs))
            yield from _build_window(collected[:end])
            del collected[:end]
    yield from _build_window(collected)
