"""Speech stays on the machine and off the disk."""

import resource
import socket
import subprocess
from pathlib import Path

import pytest
from zmq.auth import load_certificate

from dactd.audio.pcm import to_pcm
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.utils.filesystem import Cache
from tests.harness.audio_fixtures import make_conversation
from tests.harness.event_log_fixtures import make_dialogue_events, write_log
from tests.harness.network_namespace import NETWORK_NAMESPACE_PREFIX
from tests.harness.service import DACTD, find_free_endpoint, get_error_line, parse_json_lines, wait_until


def list_bound_addresses(process):
    """The local addresses of all TCP and UDP sockets in the network namespace of `process`."""
    tables = (Path(f"/proc/{process.pid}/net", name) for name in ("tcp", "tcp6", "udp", "udp6"))
    rows = [row.split() for table in tables if table.exists() for row in table.read_text().splitlines()[1:]]
    addresses = (row[1].split(":") for row in rows)
    return [(socket.inet_ntoa(bytes.fromhex(host[-8:])[::-1]), int(port, 16)) for host, port in addresses]


def read_network_counters(process):
    rows = [row.split() for row in Path(f"/proc/{process.pid}/net/snmp").read_text().splitlines()]
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return {names[0] + name: value for names, values in pairs for name, value in zip(names, values, strict=True)}


def list_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def test_the_default_service_binds_loopback_opens_no_connection_and_writes_no_file(sandbox):
    model_directory, home = ensure_exported_model(Cache(), None), sandbox.create_path()
    (cache := home / "cache" / "dactd").mkdir(parents=True)
    (cache / model_directory.name).symlink_to(model_directory)
    original_times = list_modification_times(sandbox.directory), list_modification_times(model_directory)
    process = sandbox.start_process(
        *("--input", "-"),
        program=[*NETWORK_NAMESPACE_PREFIX, *DACTD],
        env={"HOME": home, "TMPDIR": home, "XDG_CACHE_HOME": cache.parent, "HF_HOME": home},
        stdin=subprocess.PIPE,
        cwd=home,
    )
    process.stdin.write(to_pcm(make_conversation("order")))
    process.stdin.flush()
    assert process.stderr.readline() == b"dactd: Publishing on tcp://127.0.0.1:5575.\n"
    assert list_bound_addresses(process) == [("127.0.0.1", 5575)]

    namespace_program = ["nsenter", f"--target={process.pid}", "--net", "--user", "--preserve-credentials", *DACTD]
    listener = sandbox.start_process("listen", program=namespace_program)
    wait_until(lambda: parse_json_lines(listener.stdout.readline())[0].get("last_id") == 1)
    counts = read_network_counters(process)
    assert counts["Tcp:ActiveOpens"] == "1", "only the test's subscriber has connected"
    assert (counts["Ip:OutNoRoutes"], counts["Udp:OutDatagrams"]) == ("0", "0")
    assert resource.prlimit(process.pid, resource.RLIMIT_CORE) == (0, 0)

    result = sandbox.wait_for_process(process)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert (list_modification_times(sandbox.directory), list_modification_times(model_directory)) == original_times


@pytest.fixture
def replay_arguments(sandbox):
    return "replay", write_log(sandbox.create_path(".jsonl"), make_dialogue_events(sentences=2000, gap=0.05))


@pytest.mark.parametrize("endpoint", ["tcp://0.0.0.0:5575", "tcp://*:5575", "tcp://[::]:5575"])
def test_a_network_endpoint_requires_keys_or_insecure(sandbox, endpoint):
    result = sandbox.run_process("--input", "-", "--bind", endpoint, program=[*NETWORK_NAMESPACE_PREFIX, *DACTD])
    assert "--insecure" in get_error_line(result, 2)


def test_insecure_publishes_on_every_address(sandbox, replay_arguments):
    process = sandbox.start_process(
        *replay_arguments, "--bind", "tcp://*:5575", "--insecure", program=[*NETWORK_NAMESPACE_PREFIX, *DACTD]
    )
    assert process.stdout.readline()
    assert list_bound_addresses(process) == [("0.0.0.0", 5575)]


def test_only_a_listed_key_receives_events(sandbox):
    service, listed, unlisted = (sandbox.directory / name for name in ("service", "listed", "unlisted"))
    assert sandbox.run_process("keys", service, listed, unlisted).returncode == 0
    keys = "--key", f"{service}.key_secret", "--allow", f"{listed}.key"
    keyless = sandbox.start_service("--input", "-", *keys, endpoint=find_free_endpoint())

    def subscribe(stem):
        public, secret = load_certificate(f"{stem}.key_secret")
        server = load_certificate(f"{service}.key")[0]
        return sandbox.create_subscriber(
            keyless.endpoint, curve_publickey=public, curve_secretkey=secret, curve_serverkey=server
        )

    unlisted_subscriber, listed_subscriber = subscribe(unlisted), subscribe(listed)
    listed_subscriber.wait_for_event(state="listening")
    keyless.write_audio(make_conversation("order"))
    assert keyless.end_input() == 0
    assert listed_subscriber.wait_for_event(type="act")["act"] == "order"
    assert unlisted_subscriber.events == keyless.events == []
    assert keyless.log.count("Refused the key") == 1


def test_a_key_without_a_list_of_clients_is_refused(sandbox):
    sandbox.run_process("keys", sandbox.directory / "service")
    result = sandbox.run_process("--bind", sandbox.create_endpoint(), "--key", sandbox.directory / "service.key_secret")
    assert "--allow" in get_error_line(result, 2)
