"""Which users of the machine receive events."""

import errno
import grp
import os
import pwd
import select
import socket
import stat

import pytest
import zmq

from dactd.errors import UsageError
from dactd.events import EventSequencer
from dactd.service.publisher import EventPublisher, SecuritySettings
from dactd.transport.access import AccessPolicy, find_tcp_peer_uid
from dactd.transport.curve import create_key_pairs, read_key_pair
from dactd.transport.peer_filter import PeerFilter
from tests.harness.event_log_fixtures import make_dialogue_events, write_log
from tests.harness.other_user import send_target, start_other_user
from tests.harness.service import find_free_endpoint, wait_until
from tests.harness.subscribers import create_act

EVENT = EventSequencer("run", "default").create_event(create_act())
TOPIC = "act.statement"


@pytest.fixture(params=["tcp://127.0.0.1:*", "tcp://[::1]:*", "tcp://[::ffff:127.0.0.1]:*", "ipc"])
def endpoint(request, sandbox):
    sandbox.directory.chmod(0o711)
    return sandbox.create_endpoint() if request.param == "ipc" else request.param


def update_until(publisher, condition):
    wait_until(lambda: publisher.update_subscriptions() or condition())


def publish_until_output(publisher, process):
    """The next line that `process` prints."""
    update_until(publisher, lambda: publisher.send(EVENT) or select.select([process.stdout], [], [], 0)[0])
    return process.stdout.readline().decode().strip()


def test_another_user_is_refused_while_the_owner_receives(sandbox, endpoint, caplog):
    other_process, uid = start_other_user(sandbox, "subscribe")
    # With a third user allowed, the mode of an ipc socket does not stop the connection.
    with EventPublisher(endpoint, SecuritySettings(access_policy=AccessPolicy([str(uid - 1)]))) as publisher:
        send_target(other_process, publisher.endpoint)
        assert publish_until_output(publisher, other_process) == "refused"
        assert (publisher.subscriber_count, publisher.subscribed_types) == (0, set())
        subscriber = sandbox.create_subscriber(publisher.endpoint, ["act", "status"], ipv6=True)
        update_until(publisher, lambda: publisher.send(EVENT) or subscriber.events)
        assert [publish_until_output(publisher, other_process) for _ in range(3)] == ["refused"] * 3
        assert (publisher.subscriber_count, publisher.subscribed_types) == (1, set())
    (message,) = caplog.messages
    assert f"--allow-user {uid}" in message


def test_an_allowed_user_receives(sandbox, endpoint):
    other_process, uid = start_other_user(sandbox, "subscribe")
    with EventPublisher(endpoint, SecuritySettings(access_policy=AccessPolicy([str(uid)]))) as publisher:
        send_target(other_process, publisher.endpoint)
        assert publish_until_output(publisher, other_process) == TOPIC


def test_a_listed_key_admits_any_user(sandbox, endpoint):
    create_key_pairs([sandbox.directory / "service", sandbox.directory / "client"])
    service_key, client_key = sandbox.directory / "service.key_secret", sandbox.directory / "client.key_secret"
    other_process, _ = start_other_user(sandbox, "subscribe")
    with EventPublisher(endpoint, SecuritySettings(service_key, [client_key])) as publisher:
        keys = read_key_pair(client_key).secret.decode(), read_key_pair(service_key).public.decode()
        send_target(other_process, " ".join([publisher.endpoint, *keys]))
        assert publish_until_output(publisher, other_process) == TOPIC
        update_until(publisher, lambda: publisher.subscriber_count == 1)


def test_insecure_admits_any_user(sandbox):
    other_process, _ = start_other_user(sandbox, "subscribe")
    with EventPublisher("tcp://127.0.0.1:*", SecuritySettings(insecure=True)) as publisher:
        send_target(other_process, publisher.endpoint)
        assert publish_until_output(publisher, other_process) == TOPIC


@pytest.mark.parametrize("insecure", [False, True])
def test_socket_file_mode_is_0600_with_any_umask(sandbox, insecure):
    sandbox.callback(os.umask, os.umask(0))
    with EventPublisher(f"ipc://{(path := sandbox.create_path())}", SecuritySettings(insecure=insecure)):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(("endpoint", "cause"), [("ipc://@dactd", "abstract socket"), ("ipc://*", "wildcard")])
def test_an_ipc_endpoint_must_name_a_file(endpoint, cause):
    with pytest.raises(UsageError, match=cause):
        EventPublisher(endpoint)


def test_optional_topics_follow_subscriptions_and_disconnections(sandbox):
    with EventPublisher("tcp://127.0.0.1:*") as publisher, zmq.Context() as context, context.socket(zmq.SUB) as first:
        first.linger = 0
        first.subscribe("level")
        first.subscribe("partial")
        first.connect(publisher.endpoint)
        second = sandbox.create_subscriber(publisher.endpoint, ["level"])
        update_until(
            publisher, lambda: (publisher.subscriber_count, publisher.subscribed_types) == (2, {"level", "partial"})
        )
        first.unsubscribe("level")
        first.unsubscribe("partial")
        update_until(publisher, lambda: "partial" not in publisher.subscribed_types)
        assert publisher.subscribed_types == {"level"}
        second.close()
        update_until(publisher, lambda: (publisher.subscriber_count, publisher.subscribed_types) == (1, set()))


def test_no_handshake_completes_while_the_lookup_fails(sandbox, monkeypatch):
    failures = []

    def fail_lookup(*_):
        failures.append(OSError(errno.EMFILE, "Too many open files"))
        raise failures[-1]

    other_process, _ = start_other_user(sandbox, "subscribe")
    with EventPublisher("tcp://127.0.0.1:*") as publisher:
        with monkeypatch.context() as patch:
            patch.setattr("dactd.transport.access.find_tcp_peer_uid", fail_lookup)
            send_target(other_process, publisher.endpoint)
            for _ in range(3):
                failures.clear()
                update_until(publisher, lambda: publisher.send(EVENT) or failures)
        assert publish_until_output(publisher, other_process) == "refused"


def test_a_reused_descriptor_is_not_shut_down(sandbox, monkeypatch):
    monkeypatch.setattr(AccessPolicy, "allows_connection", lambda *_: False)
    server = sandbox.enter_context(sandbox.enter_context(zmq.Context()).socket(zmq.XPUB))
    sandbox.callback((peer_filter := PeerFilter(server, AccessPolicy())).close)
    server.bind("tcp://127.0.0.1:*")
    sender, receiver = map(sandbox.enter_context, socket.socketpair())
    file = sandbox.enter_context(sandbox.create_path().open("w"))
    for descriptor in (sender.fileno(), file.fileno()):
        peer_filter.add_connection(descriptor)
        peer_filter.process_request()
    sender.sendall(b"open")
    assert receiver.recv(4) == b"open"


@pytest.mark.parametrize(
    ("server_host", "client_host"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("::1", "::1"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("::ffff:127.0.0.1", "127.0.0.1"),
    ],
)
def test_only_an_open_peer_socket_has_a_uid(server_host, client_host):
    with socket.socket(socket.AF_INET6 if ":" in server_host else socket.AF_INET) as server:
        server.bind((server_host, 0))
        server.listen()
        with socket.create_connection((client_host, server.getsockname()[1])), server.accept()[0] as connection:
            local_address, peer_address = connection.getsockname(), connection.getpeername()
            assert find_tcp_peer_uid(local_address, peer_address) == os.geteuid()
            assert find_tcp_peer_uid((server_host, 1), peer_address) is None
            assert find_tcp_peer_uid(local_address, ("127.0.0.2", peer_address[1])) is None
            duplicate = connection.dup()  # the client closes first, and so goes to TIME_WAIT
        assert find_tcp_peer_uid(local_address, peer_address) is None
        duplicate.close()
        assert not AccessPolicy(["root"]).allows_tcp_peer(local_address, peer_address)


def test_users_and_groups_are_accepted_by_name_or_id():
    user = pwd.getpwnam("nobody")
    policies = [AccessPolicy([name]) for name in (user.pw_name, str(user.pw_uid))]
    policies += [AccessPolicy(groups=[name]) for name in (grp.getgrgid(user.pw_gid).gr_name, str(user.pw_gid))]
    for policy in policies:
        assert policy.allows_user(user.pw_uid)
        assert policy.allows_user(os.geteuid())
        assert not policy.allows_user(2**31 - 2)
    assert not AccessPolicy(groups=["root"]).allows_user(user.pw_uid)


def test_root_is_refused_like_any_other_user(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert not AccessPolicy().allows_user(0)
    assert AccessPolicy(["root"]).allows_user(0)


@pytest.mark.parametrize("name", ["no-such-name", "", "-1"])
def test_an_unknown_user_or_group_is_a_usage_error(name):
    with pytest.raises(UsageError, match=f"--allow-user '{name}' is not a user"):
        AccessPolicy(users=[name])
    with pytest.raises(UsageError, match=f"--allow-group '{name}' is not a group"):
        AccessPolicy(groups=[name])


@pytest.mark.parametrize("is_allowed", [False, True])
def test_wait_for_counts_only_allowed_users(sandbox, is_allowed):
    other_process, uid = start_other_user(sandbox, "subscribe")
    log, endpoint = (
        write_log(sandbox.create_path(".jsonl"), make_dialogue_events(sentences=2, gap=0.05)),
        find_free_endpoint(),
    )
    options = ["--allow-group", "root", *(["--allow-user", uid] if is_allowed else [])]
    replay = sandbox.start_process("replay", log, "--wait-for", 1, "--bind", endpoint, *options)
    send_target(other_process, endpoint)
    if is_allowed:
        assert other_process.stdout.readline().startswith((b"act.", b"status", b"partial."))
    else:
        assert [other_process.stdout.readline() for _ in range(4)] == [b"refused\n"] * 4
        assert sandbox.create_subscriber(endpoint).wait_for_event(type="act")["id"] == 1
    result = sandbox.wait_for_process(replay)
    assert (result.returncode, result.stderr.count(f"uid {uid}")) == (0, 0 if is_allowed else 1)
