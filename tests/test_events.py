import json
from dataclasses import fields

import pytest

from dactd.events import (
    EVENT_CLASSES,
    AudioLevel,
    DialogueAct,
    EventSequencer,
    MalformedEventError,
    PartialDialogueAct,
    Rejected,
    SentenceAct,
    SpeechBoundary,
    StreamStatus,
    TimedWord,
    build_json_schema,
    decode_event,
    encode_event,
    to_frames,
)
from dactd.utils.filesystem import get_asset_path
from tests.harness.schema_assertions import SCHEMA

PROBABILITIES = {"statement": 0.1, "order": 0.9, "yes_no_question": 0.0, "other_question": 0.0}
ACT_ARGUMENTS = ("order", "request", 0.9, PROBABILITIES, "Stůj!", 1.0, 2.5, [TimedWord("Stůj", 1.0, 1.4)])
ACT_JSON = (
    '"seq": 1, "time": 1700000000.123, "id": 1, "act": "order", "function": "request", "confidence": 0.9, '
    '"probabilities": {"statement": 0.1, "order": 0.9, "yes_no_question": 0.0, "other_question": 0.0}, '
    '"text": "Stůj!", "start": 1.0, "end": 2.5, "words": [{"word": "Stůj", "start": 1.0, "end": 1.4}]'
)
SENTENCE_JSON = '{"text": "Stůj!", "act": "order", "function": "request", "confidence": 0.9}'
# The payload, its topic, and the JSON after the `stream` field.
GOLDEN_EVENTS = [
    (DialogueAct(*ACT_ARGUMENTS), "act.order", ACT_JSON),
    (
        DialogueAct(*ACT_ARGUMENTS, sentences=[SentenceAct("Stůj!", "order", "request", 0.9)] * 2),
        "act.order",
        f'{ACT_JSON}, "sentences": [{SENTENCE_JSON}, {SENTENCE_JSON}]',
    ),
    (PartialDialogueAct(*ACT_ARGUMENTS), "partial.order", ACT_JSON),
    (
        Rejected("noise", 1.0, 2.5),
        "rejected.noise",
        '"seq": 1, "time": 1700000000.123, "reason": "noise", "start": 1.0, "end": 2.5',
    ),
    (SpeechBoundary("start", 1.0), "speech.start", '"seq": 1, "time": 1700000000.123, "at": 1.0'),
    (SpeechBoundary("end", 2.5), "speech.end", '"seq": 1, "time": 1700000000.123, "at": 2.5'),
    (AudioLevel(-20.5), "level", '"seq": 0, "time": 1700000000.123, "dbfs": -20.5'),
    (
        StreamStatus("muted", "by request", 0.5, "0.1.0", "fused"),
        "status",
        '"seq": 1, "time": 1700000000.123, "last_id": 0, "state": "muted", "reason": "by request", '
        '"lost_seconds": 0.5, "version": "0.1.0", "model": "fused"',
    ),
]
PAYLOADS, TOPICS, _ = zip(*GOLDEN_EVENTS, strict=True)


def create_event(payload):
    return EventSequencer("0a1b2c3d", "desk").create_event(payload)


def test_the_golden_events_cover_every_type():
    assert {payload.WIRE_TYPE for payload in PAYLOADS} == set(EVENT_CLASSES)


@pytest.mark.parametrize(("payload", "topic", "json_tail"), GOLDEN_EVENTS, ids=TOPICS)
def test_frames_match_the_golden_bytes(monkeypatch, payload, topic, json_tail):
    monkeypatch.setattr("time.time", lambda: 1700000000.1234)
    header = f'"v": 1, "type": "{topic.partition(".")[0]}", "topic": "{topic}", "run": "0a1b2c3d", "stream": "desk"'
    assert to_frames(create_event(payload)) == [topic.encode(), f"{{{header}, {json_tail}}}".encode()]


@pytest.mark.parametrize("payload", PAYLOADS, ids=TOPICS)
def test_every_type_round_trips_and_matches_the_schema(payload):
    event = create_event(payload)
    SCHEMA.validate(event)
    decoded = decode_event(to_frames(event), "ipc://test")
    assert (type(decoded), decoded.endpoint, decoded.raw) == (EVENT_CLASSES[event["type"]], "ipc://test", event)
    assert type(payload)(**{field.name: getattr(decoded, field.name) for field in fields(payload)}) == payload


def test_the_schema_file_is_current():
    expected = json.dumps(build_json_schema(), indent=2) + "\n"
    assert get_asset_path("events.schema.json").read_text() == expected, (
        "Run: python -m dactd.events > assets/events.schema.json"
    )


@pytest.mark.parametrize("overrides", [{"state": "dreaming"}, {"lost_seconds": -1}, {"type": "gaze"}])
def test_the_decoder_accepts_values_that_the_schema_rejects(overrides):
    event = create_event(PAYLOADS[-1]) | overrides
    assert not SCHEMA.is_valid(event)
    assert decode_event(to_frames(event), "").raw == event


def test_a_file_name_that_is_not_utf8_round_trips():
    event = create_event(PAYLOADS[0]) | {"file": "\udcff.wav"}
    assert decode_event(to_frames(event), "").raw == event


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seq": "tajné"}, r"\$\.seq"),
        ({"words": ["tajné"]}, r"\$\.words\[\]"),
        ({"probabilities": {"tajné": ""}}, "prob"),
    ],
)
def test_a_decoding_error_names_the_field_without_quoting_the_event(overrides, message):
    with pytest.raises(MalformedEventError, match=message) as error:
        decode_event([b"", encode_event(create_event(PAYLOADS[0]) | overrides)], "")
    assert "tajné" not in str(error.value)
