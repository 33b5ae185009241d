"""Builds streams of speech, and runs the streaming pipeline on them in this process."""

import numpy as np

from corpus.recipe.augmentation.audio_augmentation import trim_leading_silence, trim_reverb
from dactd.audio.pcm import FRAME_SECONDS
from dactd.events import DialogueAct
from dactd.pipeline.streaming import StreamingPipeline
from dactd.segmenter.vad import VoiceActivityDetector
from tests.harness.audio_fixtures import add_noise_floor, load_clip, make_silence


def load_dry_clip(act):
    return trim_reverb(trim_leading_silence(load_clip(act)))


def join_with_silence(*parts):
    return add_noise_floor(np.concatenate([make_silence(1), *parts, make_silence(2)]))


def run_pipeline(components, chunks, with_partials=False):
    """Each payload, with the second of the stream at which it was emitted."""
    detector, pipeline, events = VoiceActivityDetector(components.segmenter_settings), StreamingPipeline(components), []
    for frame in (frame for chunk in chunks for frame in detector.push(chunk)):
        payloads = [*pipeline.push(frame), pipeline.get_partial() if with_partials else None]
        events += [(payload, (frame.index + 1) * FRAME_SECONDS) for payload in payloads if payload]
    return events + [(payload, detector.index * FRAME_SECONDS) for payload in pipeline.flush()]


def select_acts(events):
    return [payload for payload, _ in events if type(payload) is DialogueAct]


def assert_ordered(acts):
    spans = ((act.start, *(time for word in act.words for time in (word.start, word.end)), act.end) for act in acts)
    times = [time for span in spans for time in span]
    assert times == sorted(times)
