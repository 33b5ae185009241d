"""Validates ZeroMQ endpoints, and reserves paths for Unix sockets."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dactd.errors import DactdError, UsageError
from dactd.transport.access import is_loopback_host


def normalize_endpoint(endpoint: str) -> str:
    """The canonical form of `endpoint`. ZeroMQ cannot bind to a host name, not even `localhost`."""
    if endpoint.startswith(("ipc://@", "ipc://*")):
        cause = "is an abstract socket, which has no file permissions" if "://@" in endpoint else "is a wildcard path"
        raise UsageError(f"'{endpoint}' {cause}. Name a socket file, as in ipc:///path/to/socket.")
    if path := get_socket_path(endpoint):
        return f"ipc://{path.absolute()}"
    host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
    is_tcp = endpoint.startswith("tcp://") and host and (port == "*" or (port.isdecimal() and int(port) < 2**16))
    if not is_tcp:
        raise UsageError(f"'{endpoint}' is not an endpoint. Write it as tcp://127.0.0.1:5575 or ipc:///path/to/socket.")
    return endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:").replace("tcp://*:", "tcp://0.0.0.0:")


def get_socket_path(endpoint: str) -> Path | None:
    address = endpoint.removeprefix("ipc://")
    return Path(address) if endpoint.startswith("ipc://") and address else None


def is_local(endpoint: str) -> bool:
    if endpoint.startswith("ipc://"):
        return True
    return is_loopback_host(endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]"))


def is_listening(path: Path) -> bool:
    """Whether a process is listening on the Unix socket `path`."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError, FileNotFoundError:
            return False
        return True


@contextmanager
def reserve_socket_path(path: Path) -> Iterator[None]:
    """Bind inside this block. ZeroMQ's `bind` would silently replace a file or the socket of a running service."""
    umask = os.umask(0o077)
    with ExitStack() as stack:
        stack.callback(os.umask, umask)
        os.umask(umask | 0o007)  # group access follows the umask; others never have access
        try:
            stack.callback(os.close, directory_descriptor := os.open(path.parent, os.O_RDONLY))
            fcntl.flock(directory_descriptor, fcntl.LOCK_EX)
            if os.path.lexists(path) and (path.is_symlink() or not path.is_socket()):
                raise DactdError(f"{path} exists and is not a socket. Choose another path.")
            if path.exists() and is_listening(path):
                raise DactdError(f"{path} is in use by a running service. Stop that service, or choose another path.")
            path.unlink(missing_ok=True)
            yield
        except OSError as error:
            raise DactdError(
                f"Cannot create the socket {path}: {error.strerror or error}. Choose a short, writable path."
            ) from error
