"""The recognizer's download and its exported graphs, against a local mock of the hub with the real files."""

import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from dactd.errors import DactdError
from dactd.recognizer.parakeet.download import (
    EXPORT_DIRECTORY_NAME,
    REPOSITORY,
    REVISION,
    SHA256,
    TOKENIZER,
    WEIGHTS,
    download_weights,
    ensure_exported_model,
)
from dactd.utils.filesystem import Cache
from tests.harness.service import DACTD, TIMEOUT_SECONDS, get_error_line, parse_json_lines, wait_until


class Hub(ThreadingHTTPServer):
    """Unless `unblocked` is set, it stalls early in the weights."""

    def __init__(self, directory):
        self.directory, self.unblocked, self.sent_names, self.status = directory, threading.Event(), [], 200
        self.offsets = []
        super().__init__(("127.0.0.1", 0), _HubHandler)


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        directory, _, name = self.path.rpartition("/")
        if self.server.status != 200 or name not in SHA256 or directory != f"/{REPOSITORY}/resolve/{REVISION}":
            self.send_error(404 if self.server.status == 200 else self.server.status)
            return
        path, offset = self.server.directory / name, int(self.headers.get("Range", "0").strip("bytes=-"))
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(path.stat().st_size - offset))
        self.end_headers()
        self.server.offsets.append(offset)
        self.server.sent_names.append(name)
        with path.open("rb") as file, suppress(OSError):
            file.seek(offset)
            self.wfile.write(file.read(2**25))
            if name == WEIGHTS:
                self.server.unblocked.wait(TIMEOUT_SECONDS)
            self.connection.sendfile(file, file.tell())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def weights_directory():
    return download_weights(Cache())


@pytest.fixture
def hub(sandbox, weights_directory):
    with Hub(weights_directory) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        sandbox.environment = {name: value for name, value in sandbox.environment.items() if name[:3] != "HF_"} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(sandbox.directory / "hub"),
            "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",  # a socket's timeout overflows on these
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "no_proxy": "127.0.0.1",
        }
        yield hub
        hub.unblocked.set()
        hub.shutdown()


@pytest.fixture
def cache(sandbox):
    return sandbox.directory / "cache"


def get_partial_size(cache):
    return sum(path.stat().st_size for path in cache.rglob(f"{WEIGHTS}.part"))


@pytest.mark.parametrize(
    ("command", "signal_number", "status"),
    [("prepare", signal.SIGTERM, 143), ("prepare", signal.SIGINT, 130), ("demo", signal.SIGTERM, 0)],
)
def test_signal_ends_a_stalled_download(sandbox, hub, cache, command, signal_number, status):
    process = sandbox.start_process(command, "--cache", cache)
    wait_until(lambda: WEIGHTS in hub.sent_names)
    process.send_signal(signal_number)
    assert process.wait(TIMEOUT_SECONDS / 4) == status
    assert b"Traceback" not in process.stderr.read()


def test_after_a_killed_download_two_processes_resume_and_export_once(sandbox, hub, cache):
    killed = sandbox.start_process("prepare", "--cache", cache)
    wait_until(lambda: get_partial_size(cache))
    killed.kill()
    killed.wait()
    assert "--offline forbids" in get_error_line(sandbox.run_process("prepare", "--cache", cache, "--offline"))

    hub.sent_names.clear()
    partial_size = get_partial_size(cache)
    first = sandbox.start_process("prepare", "--cache", cache)
    wait_until(lambda: WEIGHTS in hub.sent_names)
    second = sandbox.start_process("prepare", "--cache", cache)
    assert b"Waiting for another process" in second.stderr.readline()
    hub.unblocked.set()
    results = [sandbox.wait_for_process(process) for process in (first, second)]
    assert [result.returncode for result in results] == [0, 0]
    assert [line.split()[1] for result in results for line in result.stderr.splitlines()] == [
        "Downloading",
        "Exporting",
    ]
    assert (hub.sent_names, hub.offsets[-1], get_partial_size(cache)) == ([WEIGHTS], partial_size, 0)
    summary, *disk, memory = parse_json_lines(results[1].stdout)
    assert summary["sentences"] > 4 and memory["memory_mb"] > 500
    assert sum(entry["disk_mb"] for entry in disk) == pytest.approx(3200, abs=100)


def test_damaged_cache_is_rebuilt_from_a_local_copy_even_after_a_kill(sandbox, weights_directory, cache):
    intact_directory = ensure_exported_model(Cache(), None)
    shutil.copytree(intact_directory, cache / EXPORT_DIRECTORY_NAME)
    (older := cache / "parakeet-of-an-older-version").mkdir()
    with (cache / EXPORT_DIRECTORY_NAME / "encoder.weights").open("r+b") as weights:
        weights.seek(10**8)
        weights.write(b"damage")
    command = "prepare", "--offline", "--cache", cache, "--recognizer-dir", weights_directory

    killed = sandbox.start_process(*command)
    wait_until(lambda: any(cache.glob("*.part/encoder.weights")))
    killed.kill()
    killed.wait()
    result = sandbox.run_process(*command)
    assert result.returncode == 0 and "is damaged; building it again" in result.stderr
    assert older.is_dir() and not any(cache.glob("*.part"))
    with (
        (cache / EXPORT_DIRECTORY_NAME / "encoder.weights").open("rb") as new,
        (intact_directory / "encoder.weights").open("rb") as old,
    ):
        assert os.pread(new.fileno(), 100, 10**8) == os.pread(old.fileno(), 100, 10**8)


@pytest.mark.parametrize(("stage", "cause"), [("download", "Not enough free disk"), ("export", "No space left")])
def test_full_disk_gets_one_line_and_leaves_nothing_large(sandbox, hub, weights_directory, cache, stage, cause):
    cache.mkdir()
    hub.unblocked.set()
    script = 'mount -t tmpfs -o size=20m tmpfs "$0" && "$@"; status=$?; find "$0" -size +2M; exit $status'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, cache, *DACTD]
    local = ["--recognizer-dir", weights_directory] if stage == "export" else []
    result = sandbox.run_process("prepare", "--cache", cache, *local, program=on_small_disk)
    _, failure = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in failure and str(cache) in failure


def test_hub_that_refuses_gets_one_line(sandbox, hub, cache):
    hub.status = 403
    result = sandbox.run_process("prepare", "--cache", cache)
    _, failure = result.stderr.splitlines()
    assert result.returncode == 1 and "Cannot download" in failure and "--recognizer-dir" in failure


@pytest.mark.parametrize(("location", "names"), [("cache/downloads", [TOKENIZER, WEIGHTS]), ("hub/hub", [WEIGHTS])])
def test_download_by_the_hub_client_is_reused(sandbox, hub, weights_directory, cache, location, names):
    repository = sandbox.directory / location / "models--nvidia--parakeet-tdt-0.6b-v3"
    (snapshot := repository / "snapshots" / REVISION).mkdir(parents=True)
    (repository / "blobs").mkdir()
    for name in names:
        (repository / "blobs" / SHA256[name]).symlink_to(weights_directory / name)
        (snapshot / name).symlink_to(f"../../blobs/{SHA256[name]}")
    script = (
        "import os, pathlib, sys, warnings\n"
        "from dactd.recognizer.parakeet.download import Cache, download_weights\n"
        "before = dict(os.environ), list(warnings.filters)\n"
        "print(download_weights(Cache(pathlib.Path(sys.argv[1]))))\n"
        "assert before == (dict(os.environ), warnings.filters)"
    )
    result = sandbox.run_process("-c", script, cache, program=[sys.executable])
    assert result.returncode == 0, result.stderr
    assert Path(result.stdout.strip(), WEIGHTS).samefile(weights_directory / WEIGHTS)
    assert hub.sent_names == [name for name in SHA256 if name not in names]


def test_local_copy_with_a_damaged_file_is_refused(weights_directory, tmp_path):
    (tmp_path / WEIGHTS).symlink_to(weights_directory / WEIGHTS)
    (tmp_path / TOKENIZER).write_bytes((weights_directory / TOKENIZER).read_bytes()[:-100])
    with pytest.raises(DactdError, match=f"{TOKENIZER} is damaged"):
        ensure_exported_model(Cache(tmp_path / "cache", offline=True), tmp_path)
