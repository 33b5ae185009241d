"""The events of the streaming pipeline, and when it emits them, in seconds of the stream."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from dactd.audio.pcm import SAMPLE_RATE
from dactd.events import DialogueAct, PartialDialogueAct, SpeechBoundary
from dactd.labels import ACTS
from tests.harness.audio_fixtures import make_conversation, make_silence
from tests.harness.streams import assert_ordered, join_with_silence, load_dry_clip, run_pipeline, select_acts


def test_final_events_depend_on_neither_chunking_nor_partials(labeller):
    rng = np.random.default_rng(0)
    audio = join_with_silence(
        *(part for act in ACTS for part in (load_dry_clip(act), make_silence(rng.uniform(0, 1.5))))
    )
    chunks = np.split(audio, np.sort(rng.integers(len(audio), size=1000)))
    expected = select_acts(run_pipeline(labeller.components, [audio]))
    assert select_acts(run_pipeline(labeller.components, chunks, with_partials=True)) == expected
    assert [act.act for act in expected] == list(ACTS)
    assert_ordered(expected)


def test_speech_end_follows_the_act(labeller):
    start, act, end = (payload for payload, _ in run_pipeline(labeller.components, [make_conversation("order")]))
    assert (start, act.act, end) == (SpeechBoundary("start", act.start), "order", SpeechBoundary("end", act.end))


def test_complete_sentences_need_only_a_short_pause(labeller):
    audio = join_with_silence(*(part for act in ACTS for part in (load_dry_clip(act), make_silence(2))))
    events = run_pipeline(labeller.components, [audio])
    pauses = [time - payload.end for payload, time in events if type(payload) is DialogueAct]
    assert len(pauses) == len(ACTS) and np.median(pauses) < 0.2


def test_continuous_speech_is_emitted_while_it_goes_on(labeller):
    events = run_pipeline(labeller.components, [join_with_silence(*map(load_dry_clip, ACTS))])
    assert [act.act for act in select_acts(events)] == list(ACTS)
    assert max(time - payload.end for payload, time in events if type(payload) is DialogueAct) < 1.3


def test_partials_describe_the_sentence_in_progress(labeller):
    audio = join_with_silence(load_dry_clip("order"), load_dry_clip("other_question"))
    payloads = [payload for payload, _ in run_pipeline(labeller.components, [audio], with_partials=True)]
    labels = [(type(payload), payload.act) for payload in payloads if isinstance(payload, DialogueAct)]
    runs = [label for label, _ in itertools.groupby(labels)]
    first_act_index = runs.index((DialogueAct, "order"))
    assert runs[first_act_index - 1] == (PartialDialogueAct, "order")
    assert runs[-2:] == [(PartialDialogueAct, "other_question"), (DialogueAct, "other_question")]
    assert len(runs) <= 6


@pytest.mark.parametrize("is_offline", [False, True])
def test_max_sentence_cuts_between_words_and_loses_none(labeller, monkeypatch, is_offline):
    audio = join_with_silence(load_dry_clip("statement"))
    (whole,) = labeller.label_array(audio)
    settings = replace(labeller.components.segmenter_settings, max_sentence=3.0)
    monkeypatch.setattr(labeller, "components", replace(labeller.components, segmenter_settings=settings))
    acts = labeller.label_array(audio) if is_offline else select_acts(run_pipeline(labeller.components, [audio]))
    assert whole.end - whole.start > 3 >= max(act.end - act.start for act in acts)
    assert sum(len(act.words) for act in acts) == len(whole.words)
    assert acts[-1].end < len(audio) / SAMPLE_RATE
    assert_ordered(acts)
