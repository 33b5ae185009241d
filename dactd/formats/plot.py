"""Plots the waveform, F0, words and acts of a recording."""

import io
import logging
import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dactd.audio.decoding import read_blocks
from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.events import DEFAULT_STREAM, Event
from dactd.features.prosody import STEP_SECONDS, measure_prosody
from dactd.formats.export import Transcript
from dactd.labels import ACTS

ROW_SECONDS, MAX_PANELS = 10, 30  # a panel is one row of one stream
WIDTH_INCHES, PANEL_INCHES, DPI = 14, 2.1, 110
ENVELOPE_BINS = 1400  # per row
COLOURS = dict(zip(ACTS, ("#009e73", "#d55e00", "#0072b2", "#cc79a7"), strict=True))  # colour-blind safe
F0_TICKS_HZ = (60, 100, 150, 200, 300, 500)

log = logging.getLogger(__name__)


def _read_initial_samples(path: Path, channel: int | None, seconds: float) -> FloatArray:
    samples, sample_count = np.zeros(math.ceil(seconds * SAMPLE_RATE), np.float32), 0
    for block in read_blocks(path, channel):
        part = block[: len(samples) - sample_count]
        samples[sample_count : sample_count + len(part)] = part
        if (sample_count := sample_count + len(part)) == len(samples):
            break
    return samples


def _draw_waveform(axes: Axes, samples: FloatArray, start: float, end: float) -> None:
    normalized = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)] / (np.abs(samples).max() or 1)
    edges = np.arange(0, len(normalized), max(round((end - start) * SAMPLE_RATE / ENVELOPE_BINS), 1))
    low, high = np.minimum.reduceat(normalized, edges), np.maximum.reduceat(normalized, edges)
    axes.fill_between(start + edges / SAMPLE_RATE, low, high, color="#a8adb4", linewidth=0.4)


def _draw_f0(axes: Axes, samples: FloatArray, event: Event) -> None:
    prosody = measure_prosody(samples[round(event["start"] * SAMPLE_RATE) : round(event["end"] * SAMPLE_RATE)])
    times = event["start"] + prosody.start + STEP_SECONDS * np.arange(len(prosody.f0))
    axes.plot(times[prosody.voiced], prosody.f0[prosody.voiced], ".", color="#1b1f24", markersize=2.5)


def _draw_labels(axes: Axes, event: Event) -> None:
    start, end = axes.get_xlim()
    colour = COLOURS[event["act"]]
    axes.axvspan(event["start"], event["end"], color=colour, alpha=0.13, linewidth=0, zorder=0)
    title = f"{event['act']} {event['confidence']:.0%}"
    axes.text(max(event["start"], start), 1.12, title, color=colour, weight="bold", size=9, clip_on=True)
    for index, word in enumerate(event["words"]):
        if start <= word["start"] < end:
            height = -1.32 - 0.3 * (index % 2)  # alternate between two lines to avoid overlap
            axes.plot([word["start"]] * 2, [height, -1.0], color=colour, linewidth=0.6)
            axes.text(word["start"], height, f" {word['word']}", size=9, parse_math=False, in_layout=False)


def _draw_panel(axes: Axes, samples: FloatArray, events: list[Event], start: float, end: float) -> None:
    axes.set(xlim=(start, end), ylim=(-1.75, 1.45), yticks=[])
    _draw_waveform(axes, samples, start, end)
    f0_axes = axes.inset_axes((0, 0.75 / 3.2, 1, 2 / 3.2), sharex=axes, yscale="log", frame_on=False)
    f0_axes.set(ylim=(F0_TICKS_HZ[0], F0_TICKS_HZ[-1]), ylabel="pitch, Hz")
    f0_axes.set_yticks(F0_TICKS_HZ, list(map(str, F0_TICKS_HZ)), size=8)
    f0_axes.minorticks_off()
    f0_axes.xaxis.set_visible(False)
    for event in events:
        if event["start"] < end and event["end"] > start:
            _draw_labels(axes, event)
            _draw_f0(f0_axes, samples, event)


def render_transcript(transcript: Transcript, path: Path) -> bytes:
    streams, name = transcript.streams, transcript.audio.name.encode(errors="replace").decode()
    row_seconds = min(ROW_SECONDS, max(transcript.seconds, 1))
    total_row_count = max(math.ceil(transcript.seconds / row_seconds), 1)
    row_count = min(total_row_count, max(MAX_PANELS // len(streams), 1))
    if row_count < total_row_count:
        log.warning(
            "The plot of %s shows its first %d s. Use --format textgrid for the whole recording.",
            name,
            row_count * row_seconds,
        )
        name += f" (the first {row_count * row_seconds:.0f} of {transcript.seconds:.0f} s)"
    height = PANEL_INCHES * row_count * len(streams) + 0.9
    figure = Figure((WIDTH_INCHES, height), DPI)
    margins = {"left": 0.05, "right": 0.96, "top": 1 - 0.5 / height, "bottom": 0.55 / height, "hspace": 0.2}
    panels = figure.subplots(row_count * len(streams), squeeze=False, gridspec_kw=margins)[:, 0]
    for index, stream in enumerate(streams):
        channel = None if stream == DEFAULT_STREAM else index + 1
        samples = _read_initial_samples(transcript.audio, channel, row_count * row_seconds)
        events = [event for event in transcript.events if event["stream"] == stream]
        for row, axes in enumerate(panels[index :: len(streams)]):
            _draw_panel(axes, samples, events, row * row_seconds, (row + 1) * row_seconds)
            axes.yaxis.set_label_position("right")
            axes.set_ylabel("" if stream == DEFAULT_STREAM else stream)
    panels[-1].set_xlabel("seconds")
    figure.text(margins["left"], 1 - 0.3 / height, name, size=12, weight="bold", parse_math=False)
    legend = [Patch(color=colour, label=act) for act, colour in COLOURS.items()]
    figure.legend(handles=legend, ncols=len(ACTS), frameon=False, bbox_to_anchor=(margins["right"], 1))
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:].lower())
    return buffer.getvalue()
