"""Scores the events of a real-time run. Each event has a `received` time, in seconds of the played audio."""

import re
from collections.abc import Iterable, Sequence

import jiwer
import numpy as np

from benchmarks.dataset import ReferenceSegment
from dactd.audio.pcm import FRAME_SECONDS
from dactd.events import Event

MIN_OVERLAP_RATIO = 0.4  # of the shorter one of an act and a sentence
EARLY_ACTS = ("order", "other_question")  # recognizable from their first words

type Run = tuple[Sequence[ReferenceSegment], Sequence[Event]]


def tokenize_text(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _align_texts(references: Iterable[str], hypotheses: Iterable[str]) -> jiwer.WordOutput:
    return jiwer.process_words(*(" ".join(tokenize_text(" ".join(texts))) for texts in (references, hypotheses)))


def compute_wer(references: Iterable[str], hypotheses: Iterable[str]) -> float:
    """Of the concatenated texts, so that segmentation has no effect."""
    return _align_texts(references, hypotheses).wer


def select_acts(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event["type"] == "act"]


def _compute_overlap(event: Event, sentence: ReferenceSegment, offset: float = 0) -> float:
    return max(min(event["end"] - offset, sentence.end) - max(event["start"] - offset, sentence.start), 0)


def _is_match(event: Event, sentence: ReferenceSegment) -> bool:
    shorter_seconds = min(event["end"] - event["start"], sentence.end - sentence.start)
    return _compute_overlap(event, sentence) > MIN_OVERLAP_RATIO * shorter_seconds


def remove_clock_offset(
    sentences: Sequence[ReferenceSegment], events: Iterable[Event], max_offset: float
) -> list[Event]:
    """A microphone's audio times count from the start of capture, which precedes playback by an unknown offset.

    The offset with the most overlap is used. It affects matching only, since latency comes from `received`.
    """
    labels = [event for event in events if event["type"] in ("act", "partial")]
    acts = select_acts(labels)
    offset = max(
        np.arange(0, max_offset, FRAME_SECONDS),
        key=lambda offset: sum(_compute_overlap(act, sentence, offset) for act in acts for sentence in sentences),
    )
    return [label | {"start": label["start"] - offset, "end": label["end"] - offset} for label in labels]


def _format_latencies(seconds: Sequence[float], tail_percentile: int) -> str:
    median, tail = 1000 * np.percentile(seconds or [np.nan], [50, tail_percentile])
    return f"median {median:5.0f} ms, {tail_percentile}th {tail:5.0f} ms"


def _is_labelled_before_end(sentence: ReferenceSegment, events: Sequence[Event]) -> bool:
    labels = [event for event in events if event["type"] in ("act", "partial") and event["received"] <= sentence.end]
    return bool(labels) and _compute_overlap(labels[-1], sentence) > 0 and sentence.accepts_act(labels[-1]["act"])


def summarize_conversations(runs: Sequence[Run]) -> str:
    """A sentence's latency is that of its last matching act, and its label is that of the act with most overlap."""
    latencies, early_results, references, hypotheses = [], [], [], []
    merged_count = over_segmented_count = correct_count = 0
    for sentences, events in runs:
        acts = select_acts(events)
        hypotheses += [act["text"] for act in acts]
        for sentence in sentences:
            references += sentence.clip.texts
            if sentence.clip.acts[0] in EARLY_ACTS:
                early_results.append(_is_labelled_before_end(sentence, events))
            if matches := [act for act in acts if _is_match(act, sentence)]:
                best = max(matches, key=lambda act: _compute_overlap(act, sentence))
                latencies.append(matches[-1]["received"] - sentence.end)
                merged_count += sum(2 * _compute_overlap(best, item) > item.end - item.start for item in sentences) > 1
                over_segmented_count += len(matches) > 1
                correct_count += sentence.accepts_act(best["act"])
    count = len(references)
    return (
        f"{_format_latencies(latencies, 95)}; {count} sentences: merged {merged_count / count:.1%}, "
        f"over-segmented {over_segmented_count / count:.1%}, missed {1 - len(latencies) / count:.1%}, "
        f"accuracy {correct_count / count:.3f}, WER {compute_wer(references, hypotheses):.1%}, "
        f"known early {sum(early_results) / max(len(early_results), 1):.0%} of {len(early_results)}"
    )


def summarize_recordings(sentences: Sequence[str], events: Sequence[Event]) -> str:
    """Latency runs from the recognized end of a reference sentence's last word to the act that contains it."""
    acts = select_acts(events)
    tokens = [
        (token, word["end"], act_index)
        for act_index, act in enumerate(acts)
        for word in act["words"]
        for token in tokenize_text(word["word"])
    ]
    alignment = _align_texts(sentences, (token for token, _, _ in tokens))
    last_word_indices = set(np.cumsum([len(tokenize_text(sentence)) for sentence in sentences]) - 1)
    latencies, boundary_count = [], 0
    for chunk in alignment.alignments[0]:
        # Insertions and deletions have one empty range.
        ranges = range(chunk.ref_start_idx, chunk.ref_end_idx), range(chunk.hyp_start_idx, chunk.hyp_end_idx)
        for reference_index, index in zip(*ranges, strict=False):
            if reference_index in last_word_indices:
                _, word_end, act_index = tokens[index]
                latencies.append(acts[act_index]["received"] - word_end)
                boundary_count += index == len(tokens) - 1 or tokens[index + 1][2] != act_index
    return (
        f"{_format_latencies(latencies, 90)}; {len(latencies)} of {len(last_word_indices)} sentence ends aligned: "
        f"boundary recall {boundary_count / max(len(latencies), 1):.3f}, "
        f"precision {boundary_count / max(len(acts), 1):.3f}, WER {alignment.wer:.1%}"
    )
