"""The talking head's HTTP interface, without a browser."""

import json
import logging
import re
import signal
import socket
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

import pytest

from dactd.avatar.expression_mapper import ExpressionCommand, MouthCommand
from dactd.avatar.sse import MAX_QUEUE_BYTES, RunSource, encode_sse
from dactd.avatar.talking_head import serve_talking_head
from dactd.errors import DactdError, UsageError
from dactd.subscribers.messages import Connection, Loss, Restart
from tests.harness.other_user import send_target, start_other_user
from tests.harness.service import wait_until
from tests.harness.subscribers import LISTENING, TIMEOUT_SECONDS, create_act

LARGE_TEXT = "Slovo " + "a" * (MAX_QUEUE_BYTES // 8)
LARGE_EVENT_COUNT = 40  # enough to fill the socket buffers and the queue


@contextmanager
def open_response(url, path="/events", headers=None):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request("GET", path, headers=headers or {})
        with connection.getresponse() as response:
            yield response


def parse_events(response):
    """Yield the name and the data of each server-sent event."""
    name = "message"
    for line in response:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "data":
            yield name, json.loads(value)
        name = value if field == "event" else "message"


def read_event(response, expected_name="message"):
    return next(data for name, data in parse_events(response) if name == expected_name)


def read_url(process):
    return re.search(r"http\S+", process.stderr.readline())[0]


def send_large_events(service, response):
    for index in range(LARGE_EVENT_COUNT):
        service.send(create_act(text=LARGE_TEXT))
        assert read_event(response)["id"] == index + 1


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def head(service, exit_stack):
    """Closing `exit_stack` shuts it down."""
    origins = ["HTTP://Avatar.example:80/page"]
    head = exit_stack.enter_context(serve_talking_head([service.endpoint], 0, allowed_origins=origins))
    service.wait_for_subscriber()
    return head


@pytest.mark.parametrize(
    ("message", "expected_name", "expected_data"),
    [
        (
            ExpressionCommand({"smile": 1}, {"nod": 1}, 2, 3, 4),
            "cue",
            {"pose": {"smile": 1}, "gestures": {"nod": 1}, "ease_seconds": 2, "hold_seconds": 3, "gesture_seconds": 4},
        ),
        (MouthCommand(0.5), "mouth", {"open": 0.5, "hold_seconds": 0.25}),
        (RunSource("ipc://a", "r"), "source", {"endpoint": "ipc://a", "run": "r"}),
        (Connection("ipc://a", "refused"), "connection", {"endpoint": "ipc://a", "state": "refused"}),
        (Loss("ipc://a", "s", 2, 1), "loss", {"endpoint": "ipc://a", "stream": "s", "events": 2, "acts": 1}),
        (Restart("ipc://a", "s", "r"), "restart", {"endpoint": "ipc://a", "stream": "s", "run": "r"}),
    ],
)
def test_event_names_and_fields_are_stable(message, expected_name, expected_data):
    assert list(parse_events(encode_sse(message).splitlines())) == [(expected_name, expected_data)]


def test_events_are_relayed_unchanged_with_commands_and_notices(service, head):
    assert not head.wait_for_page(0)
    with open_response(head.url) as response:
        assert head.wait_for_page(0)
        assert read_event(response, "connection")["endpoint"] == service.endpoint
        assert service.send(create_act(text="Dva\n\ndata: řádky")) == read_event(response)
        assert read_event(response, "cue")["gestures"] == {"nod": 1}
        service.create_event(create_act())
        service.send(create_act())
        assert read_event(response, "loss")["acts"] == 1
    wait_until(lambda: not head.wait_for_page(0))


def test_transcripts_are_neither_replayed_nor_logged(service, head, exit_stack, caplog):
    caplog.set_level(logging.INFO)
    with open_response(head.url) as first_response:
        service.send(create_act())
        read_event(first_response, "cue")
    with open_response(head.url) as second_response:
        exit_stack.close()
        assert [name for name, _ in parse_events(second_response)] == ["connection", "source"]
    assert caplog.messages == []


def test_only_loopback_hosts_and_allowed_origins_receive_events(head):
    def send_request(path="/events", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with open_response(head.url, path, headers) as response:
            return response.status, response.getheader("Access-Control-Allow-Origin")

    assert send_request(Origin="http://avatar.example") == (200, "http://avatar.example")
    assert send_request(Host="localhost:9000") == (200, None)
    for origin in ("null", "http://other.example", "https://avatar.example", "http://127.0.0.1:1"):
        assert send_request(Origin=origin) == (403, None)
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:5580", ""):
        assert send_request(Host=host) == send_request("/", Host=host) == (403, None)
        assert send_request(Host=host, Origin=f"http://{host}") == (403, None)
    assert send_request(Sec_Fetch_Site="cross-site") == (403, None)
    assert send_request("/../expressions.toml") == (404, None)


def test_the_user_check_ignores_proxy_headers(head):
    with open_response(head.url, headers={"X-Forwarded-For": "192.0.2.1:1"}) as response:
        assert response.status == 200


def test_responses_have_their_media_type_and_the_security_headers(head):
    for path, media_type in {"/?face": "html", "/main.js": "javascript", "/events": "event-stream"}.items():
        with open_response(head.url, path) as response:
            assert response.getheader("Content-Type") == f"text/{media_type}; charset=utf-8"
            assert response.getheader("Cache-Control") == "no-store"
            assert response.getheader("Content-Security-Policy") == "default-src 'self'; frame-ancestors 'none'"
            assert response.getheader("Cross-Origin-Resource-Policy") == "same-origin"
            assert response.getheader("X-Content-Type-Options") == "nosniff"


@pytest.mark.parametrize("url", ["*", "null", "file:///page.html", "localhost:8000", "http://*.example", "http://a:b"])
def test_an_invalid_allowed_origin_is_a_usage_error(service, url):
    with (
        pytest.raises(UsageError, match="not a single HTTP origin"),
        serve_talking_head(service.endpoint, 0, allowed_origins=[url]),
    ):
        pass


def test_a_stalled_client_is_disconnected_without_blocking_others(service, head):
    with open_response(head.url) as stalled_response, open_response(head.url) as response:
        send_large_events(service, response)
        assert len(stalled_response.read()) < LARGE_EVENT_COUNT * len(LARGE_TEXT)


def test_a_stalled_client_does_not_block_shutdown(service, head, exit_stack, caplog):
    with open_response(head.url) as stalled_response, open_response(head.url) as response:
        send_large_events(service, response)
        exit_stack.close()
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            stalled_response.read()
    assert caplog.messages == []


def test_shutdown_delivers_the_stopping_status_before_closing_the_stream(service, head, exit_stack, monkeypatch):
    monkeypatch.setattr("dactd.avatar.talking_head.DRAIN_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    with open_response(head.url) as response:
        for status in [*[LISTENING] * 100, replace(LISTENING, state="stopping")]:
            last_event = service.send(status)
        service.close()
        exit_stack.close()
        assert [data for name, data in parse_events(response) if name == "message"][-1] == last_event


def test_a_port_in_use_is_reported(service):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(DactdError, match=r"port \d+: Address already in use\. Choose another with --port"),
        serve_talking_head(service.endpoint, listener.getsockname()[1]),
    ):
        pass


def test_the_server_installs_no_signal_handlers(service):
    expected_handlers = list(map(signal.getsignal, signal.Signals))
    with serve_talking_head(service.endpoint, 0) as head, open_response(head.url):
        assert list(map(signal.getsignal, signal.Signals)) == expected_handlers


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_exits_on_a_signal_with_a_client_connected(dactd, service, tmp_path, signal_number):
    (path := tmp_path / "expressions.toml").write_text("act.order.smile = 0.25")
    process = dactd("head", "--connect", service.endpoint, "--port", 0, "--expressions", path)
    process.stdout.close()
    with open_response(read_url(process)) as response:
        service.wait_for_subscriber()
        service.send(create_act("order"))
        assert read_event(response, "cue")["pose"]["smile"] == 0.25
        process.send_signal(signal_number)
        assert (process.wait(TIMEOUT_SECONDS), process.stderr.read()) == (128 + signal_number, "")


def test_by_default_another_user_cannot_read_events(head, sandbox, caplog):
    for _ in range(2):
        client_process, uid = start_other_user(sandbox, "get")
        send_target(client_process, f"{head.url}events")
        assert client_process.stdout.readline() == b"403\n"
    assert not head.wait_for_page(0)
    assert caplog.text.count(f"--allow-user {uid}") == 1


def test_the_command_admits_an_allowed_user(dactd, service, sandbox):
    client_process, uid = start_other_user(sandbox, "get")
    process = dactd("head", "--connect", service.endpoint, "--port", 0, "--allow-user", uid)
    send_target(client_process, f"{read_url(process)}events")
    assert client_process.stdout.readline() == b"200\n"
