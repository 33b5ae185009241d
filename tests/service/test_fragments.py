"""What a stream publishes when a dropout, an overload, a mute or an error cuts a sentence."""

import numpy as np
import pytest

from dactd.audio.pcm import FRAME_SECONDS, SAMPLE_RATE
from dactd.errors import DactdError
from dactd.events import DialogueAct, EventSequencer, Rejected
from dactd.pipeline.acts import SentenceClassifier
from dactd.segmenter.endpointer import LinearEndpointer
from dactd.segmenter.sentence_segmenter import SentenceSegmenter
from dactd.service import frame_queue
from dactd.service.frame_queue import Discontinuity
from dactd.service.stream import AudioStream
from dactd.service.worker import MAX_CONSECUTIVE_ERRORS
from tests.harness.audio_fixtures import add_noise_floor, load_clip, make_conversation, make_silence
from tests.harness.schema_assertions import assert_matches_schema

ORDER_START, CUT_TIME = 1.5, 2.7  # seconds into a conversation that starts with the order
ORDER_END = ORDER_START + len(load_clip("order")) / SAMPLE_RATE
CUT_INDEX = round(CUT_TIME * SAMPLE_RATE)


class RecordingStream(AudioStream):
    def __init__(self, labeller):
        self.payloads, self._components = [], labeller.components
        super().__init__("default", labeller.settings, self.payloads.append, lambda _: False)

    def collect_topics(self):
        """End the input, run the worker, and return the topics of acts and rejections."""
        self.close()
        self.worker.run(self._components)
        assert_matches_schema(events := list(map(EventSequencer("run").create_event, self.payloads)))
        return [event["topic"] for event in events if event["type"] in ("act", "rejected")]

    def get_payloads(self, payload_type):
        return [payload for payload in self.payloads if isinstance(payload, payload_type)]


def lose_device(stream):
    stream.mark_discontinuity(Discontinuity.GAP)


def lose_block(stream):
    stream.report_lost_audio(0.02)


def mute_briefly(stream):
    stream.set_mute(600)
    stream.push_samples(load_clip("statement")[SAMPLE_RATE : SAMPLE_RATE + SAMPLE_RATE // 10])
    stream.set_mute(0)


for_each_gap = pytest.mark.parametrize(
    ("make_gap", "rejection"),
    [(lose_device, "rejected.dropout"), (lose_block, "rejected.dropout"), (mute_briefly, "rejected.mute")],
)


@pytest.fixture
def stream(labeller):
    return RecordingStream(labeller)


@for_each_gap
def test_both_parts_of_a_cut_sentence_are_rejected(stream, make_gap, rejection):
    samples = make_conversation("order", "other_question")
    stream.push_samples(samples[:CUT_INDEX])
    make_gap(stream)
    stream.push_samples(samples[CUT_INDEX:])
    assert stream.collect_topics() == [rejection, rejection, "act.other_question"]
    times = [time for rejected in stream.get_payloads(Rejected) for time in (rejected.start, rejected.end)]
    assert times == pytest.approx([ORDER_START, CUT_TIME, CUT_TIME, ORDER_END], abs=0.2)


@for_each_gap
def test_whole_sentences_next_to_a_gap_keep_their_acts(stream, make_gap, rejection):
    stream.push_samples(
        add_noise_floor(np.concatenate([make_silence(1), load_clip("other_question"), make_silence(0.12)]))
    )
    make_gap(stream)
    stream.push_samples(make_conversation("order", pause=0.3))
    assert stream.collect_topics() == ["act.other_question", "act.order"]


def test_a_pause_inside_a_cut_sentence_makes_neither_part_whole(stream):
    samples, cut_index = make_conversation("statement"), round(2.85 * SAMPLE_RATE)  # after "Zdá se, že budu"
    stream.push_samples(np.concatenate([samples[:cut_index], add_noise_floor(make_silence(0.16))]))
    lose_block(stream)
    stream.push_samples(np.concatenate([add_noise_floor(make_silence(0.3)), samples[cut_index:]]))
    assert stream.collect_topics() == ["rejected.dropout"] * 2


def test_only_the_last_sentence_of_continuous_speech_is_rejected(stream):
    stream.push_samples(
        add_noise_floor(
            np.concatenate(
                [make_silence(1), load_clip("other_question")[: -SAMPLE_RATE // 4], load_clip("order")[:SAMPLE_RATE]]
            )
        )
    )
    lose_device(stream)
    assert stream.collect_topics() == ["act.other_question", "rejected.dropout"]


def test_an_unmute_in_mid_sentence_reveals_neither_its_words_nor_its_start(stream):
    samples = make_conversation("order", "other_question")
    stream.push_samples(samples[:SAMPLE_RATE])
    stream.set_mute(600)
    stream.push_samples(samples[SAMPLE_RATE:CUT_INDEX])
    stream.set_mute(0)
    stream.push_samples(samples[CUT_INDEX:])
    assert stream.collect_topics() == ["rejected.mute", "act.other_question"]
    assert stream.get_payloads(Rejected)[0].start >= CUT_TIME


def test_an_overload_rejects_the_dropped_voice_and_both_fragments(stream, monkeypatch):
    samples, resume_index = make_conversation("order", "other_question"), CUT_INDEX + SAMPLE_RATE // 2
    stream.push_samples(samples[:CUT_INDEX])
    with monkeypatch.context() as patch:
        patch.setattr(frame_queue, "MAX_FRAMES", len(stream.frame_queue))
        stream.push_samples(samples[CUT_INDEX:resume_index])
    stream.push_samples(samples[resume_index:])
    assert stream.collect_topics() == [*["rejected.dropout"] * 3, "act.other_question"]
    assert stream.get_status().lost_seconds == pytest.approx(0.5, abs=FRAME_SECONDS)


def test_the_clock_runs_on_over_lost_audio_and_no_loss_is_no_dropout(stream):
    stream.push_samples(add_noise_floor(make_silence(1)))
    for _ in range(100):
        stream.report_lost_audio(0.025)
    for block in np.array_split(make_conversation("order"), 50):
        stream.report_lost_audio(0)
        stream.push_samples(block)
    assert stream.collect_topics() == ["act.order"]
    assert stream.get_payloads(DialogueAct)[0].start == pytest.approx(1 + 2.5 + ORDER_START, abs=0.1)


def test_a_stall_and_the_end_of_the_input_each_finish_a_sentence(stream):
    stream.push_samples(
        add_noise_floor(np.concatenate([make_silence(1), load_clip("other_question")[: -SAMPLE_RATE // 4]]))
    )
    stream.mark_discontinuity(Discontinuity.STALL)
    stream.push_samples(add_noise_floor(load_clip("order")[: -SAMPLE_RATE // 4]))
    assert stream.collect_topics() == ["act.other_question", "act.order"]


def inject_errors(monkeypatch, owner, method_name, failing_calls):
    """Make the calls with these indices raise."""
    method, calls = getattr(owner, method_name), []

    def call_or_raise(*arguments):
        calls.append(arguments)
        if len(calls) - 1 in failing_calls:
            raise ValueError("transcript")
        return method(*arguments)

    monkeypatch.setattr(owner, method_name, call_or_raise)


@pytest.mark.parametrize(
    ("owner", "method_name"), [(SentenceClassifier, "classify_sentence"), (LinearEndpointer, "is_speech")]
)
def test_an_error_rejects_its_sentence_alone(stream, monkeypatch, owner, method_name):
    inject_errors(monkeypatch, owner, method_name, {0})
    stream.push_samples(make_conversation("order", "other_question"))
    assert stream.collect_topics() == ["rejected.error", "act.other_question"]
    (rejected,) = stream.get_payloads(Rejected)
    assert (rejected.start, rejected.end) == pytest.approx((ORDER_START, ORDER_END), abs=0.2)


def test_an_error_in_mid_sentence_rejects_the_rest_too(stream, monkeypatch):
    inject_errors(monkeypatch, SentenceSegmenter, "push", {50})
    stream.push_samples(make_conversation("order", "other_question"))
    assert stream.collect_topics() == ["rejected.error", "rejected.error", "act.other_question"]


def test_only_consecutive_errors_fail_the_worker(stream, monkeypatch, caplog):
    sentence_count = 2 + MAX_CONSECUTIVE_ERRORS
    inject_errors(monkeypatch, SentenceClassifier, "classify_sentence", set(range(sentence_count)) - {1})
    stream.push_samples(make_conversation(*["other_question"] * sentence_count, pause=0.8))
    with pytest.raises(DactdError, match="consecutive sentences failed") as failure:
        stream.collect_topics()
    assert len(stream.get_payloads(Rejected)) == sentence_count - 1
    assert "transcript" not in caplog.text + str(failure.value)
