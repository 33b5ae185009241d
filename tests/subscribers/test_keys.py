import os
import stat

import pytest
import zmq
import zmq.auth

from dactd import Client
from dactd.errors import DactdError, UsageError
from dactd.subscribers.messages import ActEvent
from dactd.transport.curve import create_key_pairs, read_key_pair, secure_server
from tests.harness.subscribers import TIMEOUT_SECONDS, create_act, receive_next


@pytest.fixture
def keys(tmp_path):
    create_key_pairs([tmp_path / name for name in ("service", "other", "allowed/kiosk", "stranger")])
    return tmp_path


def test_keys_command_creates_private_certificates_without_overwriting(dactd, tmp_path):
    umask = os.umask(0)
    try:
        output = dactd("keys", tmp_path / "new" / "kiosk.1").communicate()[0]
    finally:
        os.umask(umask)
    public, secret = tmp_path / "new/kiosk.1.key", tmp_path / "new/kiosk.1.key_secret"
    assert output.splitlines() == [str(public), str(secret)]
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    pair = zmq.auth.load_certificate(secret)
    assert zmq.auth.load_certificate(public) == (zmq.curve_public(pair[1]), None)

    second_run = dactd("keys", tmp_path / "fresh", tmp_path / "new" / "kiosk.1")
    assert "never overwritten" in second_run.communicate()[1]
    assert second_run.returncode == 1
    assert zmq.auth.load_certificate(secret) == pair
    assert not (tmp_path / "fresh.key").exists()


@pytest.mark.parametrize(
    ("key", "server_key"),
    [("stranger.key_secret", "service.key"), ("allowed/kiosk.key_secret", "other.key"), (None, None)],
    ids=["unlisted key", "wrong server key", "no keys"],
)
def test_only_an_allowed_key_receives_events(create_publisher, keys, key, server_key):
    service = create_publisher(key=keys / "service.key_secret", allowed=[keys / "allowed"])
    outsider_keys = {"key": keys / key, "server_key": keys / server_key} if key else {}
    with (
        Client(service.endpoint, **outsider_keys) as outsider,
        Client(service.endpoint, key=keys / "allowed/kiosk.key_secret", server_key=keys / "service.key") as kiosk,
    ):
        while (notice := outsider.receive(TIMEOUT_SECONDS)).state != "refused":
            pass
        assert "--allow, --allow-user and --allow-group" in str(notice)
        assert service.wait_for_subscriber()
        assert service.send(create_act()) == kiosk.receive_raw(TIMEOUT_SECONDS)
        assert outsider.receive_raw(0.2) is None
        assert not service.wait_for_subscriber(0)


def test_each_service_may_have_its_own_key(create_publisher, keys):
    names = ("service", "other")
    services = [create_publisher(key=keys / f"{name}.key_secret", allowed=[keys / "stranger.key"]) for name in names]
    endpoints, server_keys = [service.endpoint for service in services], [keys / f"{name}.key" for name in names]
    with Client(endpoints, key=keys / "stranger.key_secret", server_key=server_keys) as client:
        for service in services:
            service.wait_for_subscriber()
            service.send(create_act())
            assert receive_next(client, ActEvent).endpoint == service.endpoint


@pytest.mark.parametrize("command", ["listen", "head", "vmc"])
def test_every_subscriber_command_accepts_keys(create_publisher, dactd, keys, command, renderer):
    service = create_publisher(key=keys / "service.key_secret", allowed=[keys / "allowed/kiosk.key"])
    ports = {"head": ["--port", 0], "vmc": ["--port", renderer.port]}
    key_arguments = ["--key", keys / "allowed/kiosk.key_secret", "--server-key", keys / "service.key"]
    dactd(command, "--connect", service.endpoint, *key_arguments, *ports.get(command, []))
    assert service.wait_for_subscriber()


def test_an_empty_allowlist_is_rejected(keys):
    (keys / "empty").mkdir()
    with zmq.Context() as context, context.socket(zmq.PUB) as socket:
        for allowed in ([], [keys / "empty"]):
            with pytest.raises(UsageError, match="No client key is allowed"):
                secure_server(context, socket, keys / "service.key_secret", allowed)


def test_a_key_file_may_have_a_bom_and_crlf(keys):
    (keys / "copy").write_bytes(b"\xef\xbb\xbf" + (keys / "other.key_secret").read_bytes().replace(b"\n", b"\r\n"))
    assert read_key_pair(keys / "copy") == read_key_pair(keys / "other.key_secret")


def test_invalid_key_files_raise_specific_errors(keys):
    (keys / "notes").write_text("public-key is over there")
    (keys / "short").write_text('public-key = "abc"')
    (keys / "mixed").write_text((keys / "other.key").read_text() + f'secret-key = "{zmq.curve_keypair()[1].decode()}"')
    causes = {"missing": "no key file", "notes": "not a CURVE key", "short": "not a CURVE key"}
    for name, cause in (causes | {"other.key": "only a public key", "mixed": "do not belong together"}).items():
        with pytest.raises(DactdError, match=cause):
            read_key_pair(keys / name)
