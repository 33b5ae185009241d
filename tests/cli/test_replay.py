"""`replay` of recordings and event logs."""

import pytest

from dactd.events import MAX_MESSAGE_BYTES
from tests.harness.audio_fixtures import CLIPS
from tests.harness.event_log_fixtures import make_dialogue_events, write_log
from tests.harness.schema_assertions import assert_matches_schema
from tests.harness.service import get_error_line, parse_json_lines


def strip_run_fields(events):
    return [{name: event[name] for name in event.keys() - {"run", "seq", "time"}} for event in events]


def run_replay(sandbox, *arguments):
    """With an empty cache, since a log needs no recognizer."""
    return sandbox.run_process(
        "replay", *arguments, "--bind", sandbox.create_endpoint(), "--offline", "--cache", sandbox.directory
    )


def test_the_output_of_listen_replays_with_the_same_content(sandbox):
    endpoint, log, text_path = sandbox.create_endpoint(), sandbox.create_path(".jsonl"), sandbox.create_path(".wav")
    text_path.write_text("no audio")
    files = CLIPS["order"], text_path, CLIPS["other_question"]
    subscriber = sandbox.create_subscriber(endpoint)
    listener = sandbox.start_process("listen", "--connect", endpoint)
    result = sandbox.run_process("replay", *files, "--speed", 0, "--wait-for", 2, "--bind", endpoint)
    assert result.returncode == 1 and f"{text_path} is not audio" in result.stderr
    printed = parse_json_lines(result.stdout)
    assert_matches_schema(printed)
    acts = [event for event in printed if event["type"] == "act"]
    assert [act["act"] for act in acts] == ["order", "other_question"]
    assert subscriber.wait_for_event(count=2, type="act") == acts

    lines = [listener.stdout.readline()]
    while b'"stopping"' not in lines[-1]:
        lines.append(listener.stdout.readline())
    log.write_bytes(b"".join(lines))
    replay_result = run_replay(sandbox, log, "--speed", 0)
    assert replay_result.returncode == 0
    assert_matches_schema(events := parse_json_lines(replay_result.stdout))
    assert strip_run_fields(events) == strip_run_fields(parse_json_lines(log.read_text()))
    assert events[0]["run"] != printed[0]["run"]


def test_a_log_waits_for_its_subscriber_and_keeps_its_pauses(sandbox):
    events = make_dialogue_events(gap=0.4)
    log = write_log(sandbox.create_path(".jsonl"), events)
    service = sandbox.start_service("replay", log, "--speed", 2, "--wait-for", 1)
    received = service.wait_for_event(count=len(events))
    assert strip_run_fields(received) == strip_run_fields(events)
    assert received[-1]["time"] - received[0]["time"] > 0.5 * (events[-1]["time"] - events[0]["time"]) / 2
    assert sandbox.wait_for_process(service.process).returncode == 0


def test_the_output_of_label_plays_at_the_times_in_each_recording(sandbox):
    acts = [event for event in make_dialogue_events() if event["type"] == "act"]
    log = write_log(sandbox.create_path(".jsonl"), [act | {"file": name} for name in "ab" for act in acts])
    received = parse_json_lines(run_replay(sandbox, log, "--speed", 2).stdout)
    assert [act["id"] for act in received] == [1, 2, 3, 4]
    assert received[3]["time"] - received[1]["time"] > 0.75


def test_a_long_log_loses_nothing_at_full_speed(sandbox):
    events = make_dialogue_events(sentences=4000)
    result = run_replay(sandbox, write_log(sandbox.create_path(".jsonl"), events), "--speed", 0)
    assert strip_run_fields(parse_json_lines(result.stdout)) == strip_run_fields(events)


def test_crlf_and_blank_lines_in_a_log_are_ignored(sandbox):
    log = write_log(sandbox.create_path(".jsonl"), events := make_dialogue_events())
    log.write_bytes(log.read_bytes().replace(b"\n", b" \r\n\r\n").rstrip())
    assert strip_run_fields(parse_json_lines(run_replay(sandbox, log).stdout)) == strip_run_fields(events)


@pytest.mark.parametrize(
    "invalid_line", [b'{"v": 1, "type": "act", "te', b'{"v": 2}', b"x" * 3 * MAX_MESSAGE_BYTES], ids=len
)
def test_an_invalid_line_is_skipped_and_reported(sandbox, invalid_line):
    log = write_log(sandbox.create_path(".jsonl"), events := make_dialogue_events())
    first, rest = log.read_bytes().split(b"\n", 1)
    log.write_bytes(b"\n".join([first, invalid_line, rest]))
    result = run_replay(sandbox, log)
    assert "skipped 1 line(s) (line 2: " in get_error_line(result)
    assert strip_run_fields(parse_json_lines(result.stdout)) == strip_run_fields(events)


def test_an_empty_log_logs_one_error_line(sandbox):
    assert "is empty" in get_error_line(run_replay(sandbox, write_log(sandbox.create_path(".jsonl"), [])))


def test_a_missing_log_logs_one_error_line(sandbox):
    assert "absent.jsonl: No such file" in get_error_line(run_replay(sandbox, sandbox.directory / "absent.jsonl"))
