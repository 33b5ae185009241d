"""`label --scheduler` on a real Dask scheduler, with workers in separate processes."""

import socket
import subprocess
import time
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster, Security, Worker

from dactd.labels import ACTS
from tests.harness.command import copy_clip, read_events

TIMEOUT_SECONDS = 180


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster:
        yield cluster


@pytest.fixture
def start_worker(python, tmp_path):
    def start_process(address, *options):
        options += ("--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", "--memory-limit", 0)
        options += ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")  # it serves HTTP even with no dashboard
        options += ("--local-directory", tmp_path / "dask")
        return python("-m", "distributed.cli.dask_worker", address, *options, cwd="/", stderr=subprocess.DEVNULL)

    return start_process


def test_the_job_completes_when_one_of_two_workers_is_killed(cluster, start_worker, dactd, label):
    names, address = [f"{index:02}" for index in range(8)], cluster.scheduler_address
    for name, act in zip(names, ACTS * 2, strict=True):
        copy_clip(act, Path(f"in/{name}.ogg"))
    Path("in/bad.wav").write_text("no audio")
    workers = {name: start_worker(address, "--name", name) for name in "ab"}
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, TIMEOUT_SECONDS)
        addresses = {info["name"]: address for address, info in client.scheduler_info()["workers"].items()}
        job = dactd("label", "in", "--output", "out", "--scheduler", address)
        while not client.processing()[addresses["a"]]:
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.05)
        workers["a"].kill()
        log = job.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert len(client.nthreads()) == 1

    assert job.returncode == 1
    assert "bad.wav is not audio" in log
    assert "8 labelled" in log
    assert len(log.splitlines()) == 2
    local_events = label(*(f"in/{name}.ogg" for name in names[:4])).events * 2
    for name, expected in zip(names, local_events, strict=True):
        (event,) = read_events(Path(f"out/{name}.jsonl").read_bytes())
        assert (event["file"], event["act"], event["words"]) == (f"in/{name}.ogg", expected["act"], expected["words"])
    assert "0 labelled, 8 already done" in label("in", "--output", "out").log

    result = label("in/03.ogg", "in/00.ogg", "--scheduler", address)
    assert [(event["id"], event["act"]) for event in result.events] == [(1, ACTS[3]), (2, ACTS[0])]


def test_an_unreachable_scheduler_is_reported(command, monkeypatch):
    monkeypatch.setattr("dactd.batch.dask_executor.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        result = command("label", copy_clip("order", Path("a.ogg")), "--scheduler", address)
    assert result.status == 1
    assert f"Cannot reach a Dask scheduler at {address}" in result.log


def test_a_scheduler_without_workers_is_reported(cluster, command, monkeypatch):
    monkeypatch.setattr("dactd.batch.dask_executor.WORKER_TIMEOUT_SECONDS", 0.2)
    result = command("label", copy_clip("order", Path("a.ogg")), "--scheduler", cluster.scheduler_address)
    assert result.status == 1
    assert "The scheduler has no worker" in result.log


@pytest.fixture
def thread_worker(cluster):
    """One worker in the test process."""

    async def start_worker():
        return await Worker(cluster.scheduler_address, host="127.0.0.1", nthreads=1, dashboard_address="127.0.0.1:0")

    worker = cluster.sync(start_worker)
    yield
    cluster.sync(worker.close)


def raise_memory_error(*_):
    raise MemoryError


@pytest.mark.usefixtures("thread_worker")
def test_a_failed_task_is_reported_for_its_file_and_the_job_continues(cluster, command, monkeypatch):
    monkeypatch.setattr("dactd.batch.dask_worker._load_labeller", raise_memory_error)
    paths = [copy_clip("order", Path(f"{index}.ogg")) for index in range(20)]
    result = command("label", *paths, "--scheduler", cluster.scheduler_address)
    assert result.status == 1
    assert all(f"{path} failed on the cluster (MemoryError" in result.log for path in paths)


@pytest.mark.parametrize("options", [[], ["--output", "out"]], ids=["input order", "completion order"])
def test_a_lost_scheduler_is_reported(cluster, command, monkeypatch, options):
    submit = Client.submit

    def submit_and_close_scheduler(*arguments, **keywords):
        future = submit(*arguments, **keywords)
        cluster.close()
        return future

    monkeypatch.setattr(Client, "submit", submit_and_close_scheduler)
    monkeypatch.setattr("dactd.batch.dask_executor._wait_for_worker", lambda *_: None)
    monkeypatch.setattr("dactd.batch.dask_executor.CONNECT_TIMEOUT_SECONDS", 1)
    result = command("label", copy_clip("order", Path("a.ogg")), "--scheduler", cluster.scheduler_address, *options)
    assert result.status == 1
    assert "The connection to the Dask scheduler was lost" in result.log


def get_wildcard_address(cluster):
    """It reaches the cluster on loopback, but is not a loopback address."""
    return cluster.scheduler_address.replace("127.0.0.1", "0.0.0.0")


@pytest.fixture
def mismatched_fingerprint(monkeypatch):
    """A worker that passes the address check then fails the fingerprint check, so it loads no recognizer."""
    monkeypatch.setattr("dactd.batch.dask_executor.compute_pipeline_fingerprint", lambda *_: "unknown")


def test_a_scheduler_beyond_loopback_needs_tls_or_insecure(cluster, command, monkeypatch):
    monkeypatch.setattr("dactd.batch.dask_executor.WORKER_TIMEOUT_SECONDS", 0.2)
    arguments = "label", copy_clip("order", Path("a.ogg")), "--scheduler"
    for address in (get_wildcard_address(cluster), get_wildcard_address(cluster).removeprefix("tcp://")):
        result = command(*arguments, address)
        assert result.status == 2
        assert f"The scheduler {address} would send transcripts" in result.log
    assert "The scheduler has no worker" in command(*arguments, address, "--insecure").log


@pytest.mark.usefixtures("mismatched_fingerprint")
def test_a_worker_beyond_loopback_needs_tls_or_insecure(cluster, command, start_worker):
    start_worker(get_wildcard_address(cluster))
    arguments = "label", copy_clip("order", Path("a.ogg")), "--scheduler", cluster.scheduler_address
    result = command(*arguments)
    assert (result.status, result.events) == (2, [])
    assert f"{get_wildcard_address(cluster)} would send transcripts" in result.log
    assert "its models differ" in command(*arguments, "--insecure").log


@pytest.mark.usefixtures("mismatched_fingerprint")
def test_tls_uses_the_certificates_in_the_dask_configuration(command, start_worker, tmp_path):
    certificate, key = str(tmp_path / "dask.crt"), str(tmp_path / "dask.key")
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=dask"]
    subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    roles = {role: {"cert": certificate, "key": key} for role in ("client", "scheduler", "worker")}
    configuration = {f"distributed.comm.tls.{name}": value for name, value in {"ca-file": certificate, **roles}.items()}
    with dask.config.set(configuration):
        security = Security()
    options = {"host": "127.0.0.1", "protocol": "tls", "security": security, "dashboard_address": None}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster:
        address = get_wildcard_address(cluster)
        start_worker(address, "--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key)
        arguments = "label", copy_clip("order", Path("a.ogg")), "--scheduler", address
        assert "needs ca-file and client.cert" in command(*arguments).log
        with dask.config.set(configuration):
            assert "its models differ" in command(*arguments).log
