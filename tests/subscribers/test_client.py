import asyncio
import json
from dataclasses import replace

import pytest

from dactd import AsyncClient, Client
from dactd.errors import UsageError
from dactd.events import (
    MAX_MESSAGE_BYTES,
    AudioLevel,
    PartialDialogueAct,
    Rejected,
    SentenceAct,
    SpeechBoundary,
    TimedWord,
    encode_event,
    to_frames,
)
from dactd.subscribers import messages
from dactd.subscribers.messages import ActEvent, Connection, Loss, RejectedEvent, Restart, StatusEvent
from tests.harness.schema_assertions import SCHEMA
from tests.harness.subscribers import LISTENING, TIMEOUT_SECONDS, create_act, receive_next


def receive_until_status(client):
    """Return the messages before the next status, except connection notices."""
    received = []
    while not isinstance(message := receive_next(client, messages.Message), StatusEvent):
        received += [] if isinstance(message, Connection) else [message]
    return received


@pytest.fixture
def client(service):
    with Client(service.endpoint) as client:
        assert service.wait_for_subscriber()
        yield client


def test_events_are_decoded_to_their_classes(service):
    with Client(service.endpoint, levels=True) as client:
        service.wait_for_subscriber()
        payloads = [
            SpeechBoundary("start", 1),
            AudioLevel(-20),
            create_act(kind=PartialDialogueAct),
            create_act(),
            LISTENING,
        ]
        sent = [service.send(payload, new_field="from a later version") for payload in payloads]
        assert client.receive(TIMEOUT_SECONDS) == Connection(service.endpoint, "connected")
        speech, level, partial, act, status = received = [client.receive(TIMEOUT_SECONDS) for _ in sent]
        assert client.receive(0) is None
    assert [event.raw for event in received] == sent
    assert [type(event).__name__ for event in received] == [f"{event['type'].title()}Event" for event in sent]
    assert (speech.edge, speech.at, level.dbfs, status.last_id) == ("start", 1.0, -20.0, 1)
    assert (partial.id, act.id, act.words, act.endpoint) == (1, 1, [TimedWord("Vlak", 1.0, 1.4)], service.endpoint)


def test_rejections_pass_the_act_filter_and_count_in_seq(service):
    with Client(service.endpoint, acts="order") as client:
        service.wait_for_subscriber()
        sent = service.send(Rejected("dropout", 1.0, 2.5))
        service.create_event(Rejected("error", 3.0, 4.0))
        service.send(LISTENING)
        rejected, loss = receive_until_status(client)
    SCHEMA.validate(sent)
    assert isinstance(rejected, RejectedEvent)
    assert (rejected.topic, rejected.reason, rejected.start, rejected.end) == ("rejected.dropout", "dropout", 1.0, 2.5)
    assert loss == Loss(service.endpoint, "default", events=1, acts=0)


@pytest.mark.parametrize("sentence_count", [0, 2])
def test_sentences_are_on_the_wire_only_when_present(service, client, sentence_count):
    sentences = [SentenceAct("Díky.", "statement", "thank", 0.9)] * sentence_count
    sent = service.send(replace(create_act(), sentences=sentences))
    SCHEMA.validate(sent)
    assert ("sentences" in sent) == bool(sentences)
    assert receive_next(client, ActEvent).sentences == sentences


def test_receive_raw_omits_notices_and_levels_by_default(service, client):
    service.send(AudioLevel(-20))
    sent = service.send(create_act())
    assert client.receive_raw(TIMEOUT_SECONDS) == sent
    assert client.receive_raw(0.01) is None


def test_filtered_events_are_not_reported_as_loss(service):
    with Client(service.endpoint, acts="order", streams=["desk"]) as client:
        service.wait_for_subscriber()
        for act in ("order", "statement", "other_question", "order"):
            service.send(create_act(act), "desk")
            service.send(AudioLevel(-30), "desk")
            service.create_event(create_act(act), "door")  # a real loss, but in a filtered stream
            service.send(create_act(act), "door")
        service.send(LISTENING, "desk")
        assert [(event.stream, event.id) for event in receive_until_status(client)] == [("desk", 1), ("desk", 4)]


def test_losses_are_counted_while_filtering(service):
    with Client(service.endpoint, acts=["order"]) as client:
        service.wait_for_subscriber()
        service.send(create_act())
        for payload in (create_act(kind=PartialDialogueAct), create_act(), AudioLevel(-9), create_act("order")):
            service.create_event(payload)
        service.send(create_act())
        service.send(LISTENING)
        assert receive_until_status(client) == [Loss(service.endpoint, "default", events=3, acts=2)]


def test_a_lost_last_act_is_detected_by_the_next_level_and_status(service, client):
    service.send(create_act())
    service.create_event(create_act())
    service.send(AudioLevel(-40))
    service.send(LISTENING)
    assert [(loss.events, loss.acts) for loss in receive_until_status(client)[1:]] == [(1, 0), (0, 1)]


def test_a_late_subscription_and_a_discarded_partial_are_not_losses(service, client):
    service.create_event(create_act())
    for payload in (
        AudioLevel(-40),
        create_act(kind=PartialDialogueAct),
        SpeechBoundary("end", 3),
        create_act(),
        LISTENING,
    ):
        service.send(payload)
    assert [event.type for event in receive_until_status(client)] == ["partial", "speech", "act"]


def test_a_restart_is_reported_after_the_events_of_the_previous_run(create_publisher, tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    with Client(endpoint) as client:
        assert client.receive(TIMEOUT_SECONDS) == Connection(endpoint, "disconnected")
        first = create_publisher(endpoint)
        assert client.receive(TIMEOUT_SECONDS) == Connection(endpoint, "connected")
        first.wait_for_subscriber()
        last = first.send(create_act())
        first.close()
        assert client.receive(TIMEOUT_SECONDS).raw == last
        assert client.receive(TIMEOUT_SECONDS) == Connection(endpoint, "disconnected")
        second = create_publisher(endpoint)
        second.create_event(create_act())
        assert client.receive(TIMEOUT_SECONDS) == Connection(endpoint, "connected")
        second.wait_for_subscriber()
        run = second.send(LISTENING)["run"]
        assert receive_until_status(client) == [Restart(endpoint, "default", run), Loss(endpoint, "default", 1, 1)]


def test_services_with_the_same_stream_name_are_tracked_separately(create_publisher):
    services = [create_publisher(), create_publisher()]
    with Client([service.endpoint for service in services * 2]) as client:
        assert all(service.wait_for_subscriber() for service in services)
        for expected_id in (1, 2, 3):
            for service in services:
                service.send(create_act())
                act = receive_next(client, ActEvent, Loss, Restart)
                assert (act.endpoint, act.id) == (service.endpoint, expected_id)


def test_malformed_messages_are_skipped_and_never_quoted(service, client, caplog):
    valid_event = service.create_event(create_act(text="tajné"))
    overrides = [{"v": 2}, {"seq": "1"}, {"seq": True}, {"text": None}, {"words": [7]}, {"start": 10**400}]
    overrides += [{"confidence": float("nan")}, {"type": []}, {"text": "x" * MAX_MESSAGE_BYTES}]
    bodies = [b"", b"\xff", b"[]", b"[" * 100_000, encode_event(valid_event).replace(b"2.5", b"1e999")]
    bodies += [json.dumps(valid_event | override).encode() for override in overrides]
    for frames in [[b"act"], [*to_frames(valid_event), b"more"], *([b"act.order", body] for body in bodies)]:
        service.send_frames(frames)
    service.send_frames(to_frames(valid_event))
    service.send(LISTENING)
    assert [event.raw for event in receive_until_status(client)] == [valid_event]
    assert "Skipped a message" in caplog.text
    assert "tajné" not in caplog.text


def test_unknown_types_are_ignored_and_unknown_values_kept(service, client):
    service.send(create_act())
    service.send(SpeechBoundary("start", 0), type="gaze", topic="gaze.left")
    service.send(create_act("promise"))
    service.send(LISTENING, state="dreaming")
    assert [event.act for event in receive_until_status(client)] == ["statement", "promise"]


def test_the_client_reconnects_after_an_oversized_message(service, client):
    service.send_frames([b"act.order", bytes(9 * MAX_MESSAGE_BYTES)])
    assert [client.receive(TIMEOUT_SECONDS).state for _ in range(3)] == ["connected", "disconnected", "connected"]
    service.wait_for_subscriber()
    assert service.send(create_act()) == client.receive_raw(TIMEOUT_SECONDS)


def test_the_async_client_is_usable_after_cancellation(service):
    async def receive_order():
        async with AsyncClient(service.endpoint, acts=["order"]) as client:
            assert (await anext(client)).state == "connected"
            service.wait_for_subscriber()
            assert await client.receive(0.01) is None
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.receive(), 0.02)
            for act in ("statement", "order"):
                asyncio.get_running_loop().call_later(0.02, service.send, create_act(act))
            async for message in client:
                return message.act

    assert asyncio.run(asyncio.wait_for(receive_order(), TIMEOUT_SECONDS)) == "order"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoints": "localhost:5575"}, "Write it like tcp://"),
        ({"endpoints": "tcp://127.0.0.1"}, "Write it like tcp://"),
        ({"endpoints": "tcp://*:5575"}, "Write it like tcp://"),
        ({"endpoints": "tcp://127.0.0.1:70000"}, "Write it like tcp://"),
        ({"endpoints": "ipc:///" + "x" * 200}, "Write it like tcp://"),
        ({"endpoints": []}, "no endpoint"),
        ({"acts": ["orders"]}, "Did you mean 'order'"),
        ({"key": "a.key_secret"}, "Give both"),
        ({"key": "a.key_secret", "server_key": ["a.key", "b.key"]}, "one for each"),
    ],
)
def test_invalid_arguments_raise_a_usage_error_with_a_hint(options, message):
    with pytest.raises(UsageError, match=message):
        Client(**options)


def test_the_client_imports_no_heavy_modules(python):
    modules = python("-c", "import sys; from dactd import Client; print(*sys.modules)").communicate()[0].split()
    assert "zmq" in modules
    assert not {"numpy", "onnxruntime", "rich", "asyncio", "msgspec"}.intersection(modules)
