"""The service on standard input: events, control socket, subscribers and shutdown."""

import json
import signal
import socket
import stat
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import zmq

from dactd import __version__
from dactd.audio.pcm import SAMPLE_RATE
from dactd.labels import ACTS
from tests.harness.audio_fixtures import add_noise_floor, load_clip, make_conversation, make_silence
from tests.harness.fault_injection import build_patched_program
from tests.harness.schema_assertions import SCHEMA, assert_matches_schema
from tests.harness.service import TIMEOUT_SECONDS, get_error_line, parse_json_lines, wait_until


def start_service(sandbox, **options):
    service = sandbox.start_service("--input", "-", **options)
    service.wait_for_event(count=2, state="listening")  # by the second status, it has seen the subscription to levels
    service.seconds = 0.0
    return service


@pytest.fixture(scope="module")
def shared_service(shared_sandbox):
    return start_service(shared_sandbox)


@pytest.fixture
def service(shared_service):
    """The shared service, with no sentence in progress. A test must leave it running and unmuted."""
    wait_until_idle(shared_service)
    return shared_service


def write_audio(service, samples):
    """Return the stream time of the first sample."""
    service.write_audio(samples)
    service.seconds += len(samples) / SAMPLE_RATE
    return service.seconds - len(samples) / SAMPLE_RATE


def write_speech_until_partial(service):
    """Write 1 ms of speech per poll, so that neither a pause nor a stall cancels the partial on a slow machine."""
    mark, speech = service.get_event_count(), add_noise_floor(load_clip("statement"))
    head, tail = np.split(speech, [round(0.8 * SAMPLE_RATE)])
    write_audio(service, head)
    chunks = iter(np.array_split(tail, len(tail) * 1000 // SAMPLE_RATE))

    def write_chunk_and_find_partials():
        write_audio(service, next(chunks))
        return service.find_events(mark, type="partial")

    wait_until(write_chunk_and_find_partials)


def wait_until_read(service):
    service.wait_for_event(count=int(20 * service.seconds) - 1, type="level")


def wait_until_idle(service):
    write_audio(service, add_noise_floor(make_silence(2)))
    wait_until_read(service)
    wait_until(lambda: len(service.find_events(type="speech")) % 2 == 0)


def send_request(sandbox, request):
    (path,) = (sandbox.directory / "dactd").glob("*.sock")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(str(path))
        connection.sendall(request + b"\n")
        return json.loads(connection.makefile().readline())


def cut_sentence_with_mute(service, sandbox):
    """Return the rejection. The mute has expired by then."""
    wait_until_idle(service)
    mark = service.get_event_count()
    write_audio(service, add_noise_floor(load_clip("statement")[: SAMPLE_RATE // 2]))
    wait_until_read(service)
    send_request(sandbox, b'{"command": "mute", "seconds": 600}')
    service.wait_for_event(mark, topic="speech.end")
    send_request(sandbox, b'{"command": "mute", "seconds": 0.5}')
    service.wait_for_next_event(state="listening")
    assert not service.find_events(mark, type="act")
    return service.wait_for_event(mark, type="rejected")


def test_the_state_goes_from_starting_to_listening_without_audio(service):
    assert service.events[0]["state"] == "starting"
    status = service.wait_for_event(state="listening")
    assert (status["last_id"], status["version"]) == (0, __version__)


def test_each_act_is_published_once_with_its_stream_time(service):
    mark, start_time = service.get_event_count(), write_audio(service, make_conversation(*ACTS))
    acts = service.wait_for_event(mark, 4, type="act")
    assert [act["act"] for act in acts] == list(ACTS)
    for act in acts:
        start_time += 1.5
        assert act["start"] == pytest.approx(start_time, abs=0.4)
        start_time += len(load_clip(act["act"])) / SAMPLE_RATE
        assert start_time - 1 < act["end"] <= start_time + 0.1
    wait_until_idle(service)
    assert len(service.find_events(type="level")) == pytest.approx(20 * service.seconds, abs=2)


def test_real_events_of_every_type_match_the_wire_format(service, shared_sandbox):
    write_speech_until_partial(service)
    cut_sentence_with_mute(service, shared_sandbox)
    wait_until_idle(service)
    events = service.events[:]
    assert {event["type"] for event in events} == set(SCHEMA.schema["properties"]["type"]["enum"])
    assert_matches_schema(events)
    for (topic, body), event in zip(service.frames, events, strict=False):
        assert (topic, body) == (event["topic"].encode(), json.dumps(event, ensure_ascii=False).encode())
    for event in {event["type"]: event for event in events}.values():
        for name in event:
            assert not SCHEMA.is_valid({key: event[key] for key in event if key != name}), name


def test_a_mute_suppresses_speech_and_the_stream_clock_advances(service):
    assert parse_json_lines(service.run_command("mute", "--for", 600).stdout)[0]["state"] == "muted"
    assert service.run_command("status").returncode == 0
    mark = service.get_event_count()
    write_audio(service, make_conversation("order"))
    wait_until_read(service)
    assert service.run_command("unmute").returncode == 0
    start_time = write_audio(service, make_conversation("other_question"))
    act = service.wait_for_event(mark, type="act")
    assert act["act"] == "other_question" and act["start"] == pytest.approx(start_time + 1.5, abs=0.4)
    # The first levels may span the start of the mute.
    assert {level["dbfs"] for level in service.find_events(mark, type="level")[2:100]} == {-100}


def test_a_mute_rejects_the_sentence_that_it_cuts_and_expires_unless_renewed(service, shared_sandbox):
    assert cut_sentence_with_mute(service, shared_sandbox)["topic"] == "rejected.mute"


def test_a_stall_ends_the_sentence_and_later_audio_is_still_labelled(service):
    for act in ("other_question", "order"):
        mark = service.get_event_count()
        write_audio(service, add_noise_floor(load_clip(act)[: -SAMPLE_RATE // 4]))
        assert service.wait_for_event(mark, type="act")["act"] == act


@pytest.mark.parametrize(
    ("request_line", "expected_message"),
    [
        (b"mute", "one line of JSON"),
        (b"[]", "one line of JSON"),
        (b"[" * 4000, "one line of JSON"),
        (b'{"command": "mut"}', "Did you mean 'mute'"),
        (b'{"command": "mute"}', "seconds"),
        (b'{"command": "mute", "seconds": NaN}', "one line of JSON"),
        (b'{"command": "mute", "seconds": true}', "$.seconds"),
        (b'{"command": "\xff"}', "one line of JSON"),
        (b'{"command": "mute", "seconds": 1e9}', "at most"),
        (b'{"command": "mute", "seconds": 5, "stream": "defualt"}', "Did you mean 'default'"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_an_invalid_request_returns_an_error_and_changes_no_state(
    service, shared_sandbox, request_line, expected_message
):
    assert expected_message in send_request(shared_sandbox, request_line)["error"]
    assert send_request(shared_sandbox, b'{"command": "status"}')["streams"]["default"]["state"] == "listening"


def test_status_finds_the_only_service_through_a_private_socket(service, shared_sandbox):
    assert shared_sandbox.run_on_terminal("status").stdout == "default: listening\r\n"
    assert stat.S_IMODE((shared_sandbox.directory / "dactd").stat().st_mode) == 0o700
    assert not Path(service.endpoint.removeprefix("ipc://")).stat().st_mode & stat.S_IRWXO
    assert "no stream 'door'" in get_error_line(service.run_command("status", "--stream", "door"))


def test_a_second_service_on_the_endpoint_is_refused_without_affecting_the_first(service, shared_sandbox):
    assert "in use" in get_error_line(shared_sandbox.run_process("--input", "-", "--bind", service.endpoint))
    assert (
        shared_sandbox.create_subscriber(service.endpoint).wait_for_event(type="status")["run"]
        == service.events[0]["run"]
    )
    assert service.run_command("status").returncode == 0


def test_stopped_and_killed_subscribers_block_no_other(service, shared_sandbox):
    stopped_listener, killed_listener = (
        shared_sandbox.start_process("listen", "--levels", "--connect", service.endpoint) for _ in range(2)
    )
    for listener, signal_number in ((stopped_listener, signal.SIGSTOP), (killed_listener, signal.SIGKILL)):
        assert listener.stdout.readline()
        listener.send_signal(signal_number)
    with zmq.Context() as context:
        subscribers = [context.socket(zmq.SUB) for _ in range(100)]
        for subscriber in subscribers:
            subscriber.rcvtimeo, subscriber.linger = 1000 * TIMEOUT_SECONDS, 0
            subscriber.subscribe("act.")
            subscriber.subscribe("status")
            subscriber.connect(service.endpoint)
        assert all(subscriber.recv_multipart()[0] == b"status" for subscriber in subscribers)
        mark = service.get_event_count()
        write_audio(service, make_silence(400))  # its level events overflow the queue of the stopped listener
        write_audio(service, make_conversation("order"))
        for subscriber in subscribers:
            topics = (subscriber.recv_multipart()[0] for _ in range(10 * TIMEOUT_SECONDS))
            assert next(topic for topic in topics if topic != b"status") == b"act.order"
            subscriber.close()
    act_seq, received_seqs = service.wait_for_event(mark, type="act")["seq"], [0]
    stopped_listener.send_signal(signal.SIGCONT)
    while received_seqs[-1] <= act_seq:
        received_seqs.append(json.loads(stopped_listener.stdout.readline())["seq"])
    stopped_listener.kill()
    assert act_seq not in received_seqs, "the queue must have overflowed"


def test_sigterm_publishes_the_sentence_in_progress_and_leaves_no_socket(sandbox):
    timeouts = "dactd.service.server.SHUTDOWN_TIMEOUT_SECONDS", "dactd.service.inputs.stdin.STALL_TIMEOUT_SECONDS"
    service = start_service(sandbox, program=build_patched_program(dict.fromkeys(timeouts, TIMEOUT_SECONDS)))
    write_audio(service, add_noise_floor(make_silence(2)))
    write_audio(service, add_noise_floor(load_clip("other_question")[: -SAMPLE_RATE // 2]))
    wait_until_read(service)
    assert not service.find_events(type="act")
    assert service.stop_process() == 0
    service.wait_for_event(state="stopping")
    topics = [event["topic"] for event in service.events if event["type"] in ("act", "speech")]
    assert topics == ["speech.start", "act.other_question", "speech.end"]
    assert service.events[-1]["state"] == "stopping"
    assert not [path for path in sandbox.directory.rglob("*") if path.is_socket()]
    assert "No service answers" in get_error_line(service.run_command("status"))


def test_a_wav_on_stdin_gives_the_transcript_of_the_file_and_eof_stops_the_service(sandbox, labeller):
    samples = soxr.resample(make_conversation("order", "other_question")[: -2 * SAMPLE_RATE], SAMPLE_RATE, 48000)
    soundfile.write(path := sandbox.create_path(".wav"), np.column_stack([samples, samples]), 48000, "PCM_24")
    with path.open() as audio:
        result = sandbox.run_process("--input", "-", "--print", "--bind", sandbox.create_endpoint(), stdin=audio)
    events = parse_json_lines(result.stdout)
    assert_matches_schema(events)
    assert [event["act"] for event in events if event["type"] == "act"] == ["order", "other_question"]
    expected_texts = [act.text for act in labeller.label_file(path)]
    assert [event["text"] for event in events if event["type"] == "act"] == expected_texts
    assert (result.returncode, events[0]["seq"], events[-1]["state"]) == (0, 1, "stopping")
