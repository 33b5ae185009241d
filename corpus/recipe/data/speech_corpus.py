"""The labelled game dialogue, and the alignment of sentences within multi-sentence clips."""

import csv
import difflib
import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE, FloatArray, find_quietest_sample
from dactd.recognizer.base import Hypothesis, Recognizer

AUDIO_DIRECTORY = Path("/usr/share/games/fillets-ng/sound")


@dataclass(frozen=True)
class Clip:
    name: str
    scene: str
    speaker: str
    texts: tuple[str, ...]  # `texts`, `acts` and `functions` have one item per sentence
    acts: tuple[str, ...]
    functions: tuple[str, ...]
    span: tuple[int, int | None] = (0, None)  # sample range within the file

    def load_audio(self) -> FloatArray:
        return read_audio(AUDIO_DIRECTORY / self.name)[slice(*self.span)]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def read_clips(data_directory: Path) -> list[Clip]:
    return [
        Clip(
            row["audio"],
            row["dialogue"],
            row["speaker"],
            *(tuple(row[column].split(" | ")) for column in ("text", "act", "function")),
        )
        for row in read_table(data_directory / "speech.tsv")
    ]


def select_held_out_scenes(clips: list[Clip]) -> set[str]:
    """Every third scene. Prefix tuning excludes these, so they can evaluate the whole system."""
    return set(sorted({clip.scene for clip in clips})[::3])


def _keep_alphanumeric(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def find_sentence_starts(texts: tuple[str, ...], hypothesis: Hypothesis) -> list[int] | None:
    """The word index at which each sentence after the first starts, or None if the alignment fails."""
    reference, recognized = (
        [_keep_alphanumeric(text) for text in texts],
        [_keep_alphanumeric(word.word) for word in hypothesis.words],
    )
    matcher = difflib.SequenceMatcher(None, "".join(reference), "".join(recognized), autojunk=False)
    if matcher.ratio() < 0.7:
        return None
    blocks = matcher.get_matching_blocks()
    pairs = [(block.a + step, block.b + step) for block in blocks for step in (0, block.size)]
    word_offsets = np.cumsum([0, *map(len, recognized)])
    sentence_offsets = np.interp(np.cumsum(list(map(len, reference)))[:-1], *zip(*pairs, strict=True))
    starts = [int(np.abs(word_offsets - offset).argmin()) for offset in sentence_offsets]
    return starts if (np.diff([0, *starts, len(recognized)]) > 0).all() else None


def split_into_sentences(clip: Clip, recognizer: Recognizer) -> list[Clip]:
    audio = clip.load_audio()
    hypothesis = recognizer.transcribe(audio)
    starts = find_sentence_starts(clip.texts, hypothesis)
    if starts is None:
        return []
    cuts = [0]
    for start in starts:
        # Energy is lowest late in a pause, after the reverberation, and word times can lag by one encoder frame.
        onset = int(hypothesis.words[start].start * SAMPLE_RATE)
        search_start = max(onset - SAMPLE_RATE // 5, 0)
        cuts.append(search_start + find_quietest_sample(audio[search_start : onset + SAMPLE_RATE // 12]))
    return [
        replace(clip, texts=(text,), acts=(act,), functions=(function,), span=span)
        for text, act, function, span in zip(
            clip.texts, clip.acts, clip.functions, itertools.pairwise([*cuts, len(audio)]), strict=True
        )
    ]
