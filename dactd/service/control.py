"""The Unix socket of `status`, `mute` and `unmute`. A request and a response are one JSON line each."""

import hashlib
import json
import os
import socket
import socketserver
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from dactd.errors import DactdError, format_suggestion
from dactd.events import DEFAULT_ENDPOINT
from dactd.transport import addresses

if TYPE_CHECKING:
    from dactd.service.stream import AudioStream

COMMANDS = ("status", "mute", "unmute")
MAX_REQUEST_BYTES = 4096
MAX_MUTE_SECONDS = 24 * 3600
TIMEOUT_SECONDS = 3


class ControlRequest(msgspec.Struct):
    command: str
    stream: str | None = None  # None selects all streams
    seconds: float | None = None


def _ensure_socket_directory() -> Path:
    runtime_directory, uid = Path(os.environ.get("XDG_RUNTIME_DIR") or "/nonexistent"), os.getuid()
    # After `su`, XDG_RUNTIME_DIR still names the previous user's directory.
    is_usable = os.access(runtime_directory, os.W_OK) and runtime_directory.stat().st_uid == uid
    directory = runtime_directory / "dactd" if is_usable else Path(tempfile.gettempdir(), f"dactd-{uid}")
    directory.mkdir(0o700, exist_ok=True)
    if (metadata := directory.lstat()).st_uid != uid or metadata.st_mode & 0o077:
        raise DactdError(f"{directory} must have owner {uid} and mode 0700. Remove it, or pass --control.")
    return directory


def get_control_path(endpoint: str) -> Path:
    """The default control socket of the service that publishes on `endpoint`."""
    digest = hashlib.sha256(os.fsencode(addresses.normalize_endpoint(endpoint))).hexdigest()
    return _ensure_socket_directory() / f"{digest[:12]}.sock"


def find_control_path() -> Path:
    """The control socket of the service on the default endpoint, or else of the only running service."""
    default_path = get_control_path(DEFAULT_ENDPOINT)
    served_paths = [path for path in default_path.parent.glob("*.sock") if addresses.is_listening(path)]
    if len(served_paths) > 1 and default_path not in served_paths:
        raise DactdError(f"{len(served_paths)} services are running. Select one with --connect ENDPOINT.")
    return served_paths[0] if len(served_paths) == 1 else default_path


def handle_request(line: bytes, streams: Mapping[str, AudioStream]) -> dict[str, Any]:
    try:
        request = msgspec.json.decode(line, type=ControlRequest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        example = '{"command": "mute", "seconds": 5}'
        return {"error": f"Invalid request ({error}). Send one line of JSON, such as {example}."}
    command, names = request.command, [request.stream] if request.stream else list(streams)
    seconds = (request.seconds or 0) if command == "mute" else 0
    if command not in COMMANDS:
        return {"error": f"There is no command '{command}'. {format_suggestion(command, COMMANDS)}"}
    if names[0] not in streams:
        return {"error": f"There is no stream '{names[0]}'. {format_suggestion(names[0], streams)}"}
    if command == "mute" and not 0 < seconds <= MAX_MUTE_SECONDS:
        return {"error": f"'seconds' is {seconds:g}. It must be more than 0 and at most {MAX_MUTE_SECONDS}."}
    if command != "status":
        for name in names:
            streams[name].set_mute(seconds)
    return {"streams": {name: msgspec.to_builtins(streams[name].get_status()) for name in names}}


@contextmanager
def serve_control_socket(path: Path, streams: Mapping[str, AudioStream]) -> Iterator[None]:
    class ControlRequestHandler(socketserver.StreamRequestHandler):
        timeout = TIMEOUT_SECONDS

        def handle(self) -> None:
            with suppress(OSError):  # the client disconnected or timed out
                if line := self.rfile.readline(MAX_REQUEST_BYTES):
                    self.wfile.write(json.dumps(handle_request(line, streams)).encode() + b"\n")

    class ControlServer(socketserver.ThreadingUnixStreamServer):
        daemon_threads, request_queue_size = True, socket.SOMAXCONN

    with addresses.reserve_socket_path(path):
        server = ControlServer(str(path), ControlRequestHandler)
    threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def send_request(path: Path, request: ControlRequest) -> dict[str, dict[str, Any]]:
    """Send a request, and return the status of the selected streams."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(str(path))
            connection.sendall(json.dumps(msgspec.structs.asdict(request)).encode() + b"\n")
            response = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "no response"
        raise DactdError(
            f"No service answers at {path} ({cause}). Start `dactd`, or select it with --connect or --control."
        ) from error
    if "error" in response:
        raise DactdError(response["error"])
    streams: dict[str, dict[str, Any]] = response["streams"]
    return streams
