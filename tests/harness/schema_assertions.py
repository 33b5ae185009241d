"""Asserts the schema and the ordering guarantees of the wire format."""

import json

from jsonschema import Draft202012Validator

from dactd.utils.filesystem import get_asset_path

SCHEMA = Draft202012Validator(json.loads(get_asset_path("events.schema.json").read_text()))


def assert_matches_schema(events):
    """`events` are those of one run, for a subscriber to every topic that may have joined late."""
    for event in events:
        SCHEMA.validate(event)
    assert len({event["run"] for event in events}) == 1
    for stream in {event["stream"] for event in events}:
        stream_events = [event for event in events if event["stream"] == stream and event["type"] != "level"]
        first_seq = stream_events[0]["seq"]
        assert [event["seq"] for event in stream_events] == list(range(first_seq, first_seq + len(stream_events)))
        _assert_event_order(stream_events)


def _assert_event_order(events):
    last_id, in_speech, last_act_end = 0, False, 0
    for event in events:
        if event["type"] == "status":
            assert event["last_id"] == last_id
        elif event["type"] == "speech":
            assert in_speech == (event["topic"] == "speech.end"), "starts and ends alternate"
            in_speech = not in_speech
        elif event["type"] == "rejected":
            assert event["topic"] == f"rejected.{event['reason']}"
            assert last_act_end <= event["start"] <= event["end"]
        else:
            assert in_speech, "a label comes between speech.start and speech.end"
            assert (event["id"], event["topic"]) == (last_id + 1, f"{event['type']}.{event['act']}")
            assert event["confidence"] == event["probabilities"][event["act"]]
            assert abs(sum(event["probabilities"].values()) - 1) < 0.001
            assert all(event["start"] <= word["start"] <= word["end"] <= event["end"] for word in event["words"])
            if event["type"] == "act":
                assert last_act_end <= event["start"] < event["end"]
                last_id, last_act_end = event["id"], event["end"]
