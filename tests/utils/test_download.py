"""The resumable download, against a local server with injected failures."""

import hashlib
import random
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from dactd.utils.download import CHUNK_BYTES, Checksum, download_file

CONTENT = random.Random(0).randbytes(4 * CHUNK_BYTES)
CHECKSUM = Checksum("sha256", (hashlib.sha256(CONTENT).hexdigest(),))


class FailureInjectingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        offset = int(self.headers.get("Range", "0").strip("bytes=-"))
        self.server.offsets.append(offset)
        failure = self.server.failures.pop(0) if self.server.failures else None
        if isinstance(failure, int) or offset >= len(CONTENT):
            self.send_error(failure or 416)
        elif failure == "stall":
            self.rfile.read()  # until the client disconnects
        elif failure != "disconnect":
            body = {"ignore range": CONTENT, "corrupt": CONTENT[::-1]}.get(failure, CONTENT[offset:])
            self.send_response(200 if len(body) == len(CONTENT) else 206)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:CHUNK_BYTES] if failure == "truncate" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("dactd.utils.download.RETRY_INTERVAL_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), FailureInjectingHandler) as server:
        server.failures, server.offsets, server.url = [], [], f"http://127.0.0.1:{server.server_port}/model"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("failures", "expected_chunks"),
    [
        (["truncate", *["disconnect"] * 8, 503, "truncate"], [0, *[1] * 10, 2]),
        (["truncate", "ignore range"], [0, 1]),
        ([503], [0, 0]),
    ],
)
def test_a_download_resumes_after_an_outage(server, tmp_path, failures, expected_chunks):
    server.failures = list(failures)
    assert download_file(server.url, tmp_path / "model", CHECKSUM).read_bytes() == CONTENT
    assert server.offsets == [count * CHUNK_BYTES for count in expected_chunks]


def test_a_stalled_response_times_out_and_is_retried(server, tmp_path, monkeypatch):
    monkeypatch.setattr("dactd.utils.download.READ_TIMEOUT_SECONDS", 0.3)
    server.failures = ["stall"]
    assert download_file(server.url, tmp_path / "model", CHECKSUM).read_bytes() == CONTENT


def test_the_next_run_resumes_after_a_long_outage(server, tmp_path, monkeypatch):
    monkeypatch.setattr("dactd.utils.download.MAX_OUTAGE_SECONDS", 0)
    server.failures = ["truncate", "truncate", 503]
    with pytest.raises(httpx2.HTTPStatusError):
        download_file(server.url, tmp_path / "model", CHECKSUM)
    assert not (tmp_path / "model").exists()
    assert download_file(server.url, tmp_path / "model", CHECKSUM).read_bytes() == CONTENT
    assert server.offsets[-1] == 2 * CHUNK_BYTES


@pytest.mark.parametrize(("is_damaged", "expected_offsets"), [(False, [len(CONTENT)]), (True, [6, 0])])
def test_a_partial_file_is_verified(server, tmp_path, is_damaged, expected_offsets):
    (tmp_path / "model.part").write_bytes(b"damage" if is_damaged else CONTENT)
    assert download_file(server.url, tmp_path / "model", CHECKSUM).read_bytes() == CONTENT
    assert server.offsets == expected_offsets


def test_a_file_with_a_wrong_checksum_is_deleted(server, tmp_path):
    server.failures = ["corrupt"]
    with pytest.raises(ValueError, match="wrong sha256"):
        download_file(server.url, tmp_path / "model", CHECKSUM)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


def test_an_unreachable_server_is_not_retried(tmp_path, caplog):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(httpx2.ConnectError):
            download_file(f"http://127.0.0.1:{closed_port.getsockname()[1]}/model", tmp_path / "model", CHECKSUM)
    assert "Retrying" not in caplog.text
