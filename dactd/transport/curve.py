"""CURVE keys in ZeroMQ's certificate format, and their use on server and client sockets."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import zmq
import zmq.auth

from dactd.errors import DactdError, UsageError

PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"
MAX_FILE_BYTES = 2**16
Z85_KEY_PATTERN = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KeyPair:
    public: bytes
    secret: bytes = field(repr=False)


def get_key_paths(stem: Path) -> tuple[Path, Path]:
    return Path(f"{stem}{PUBLIC_SUFFIX}"), Path(f"{stem}{SECRET_SUFFIX}")


def create_key_pairs(stems: Sequence[Path], overwrite: bool = False) -> None:
    """Write `STEM.key` and `STEM.key_secret` for each stem, or nothing if any of them cannot be written."""
    from dactd.utils.output_paths import write_outputs  # its imports would slow the client's start

    contents: dict[Path, bytes] = {}
    modes: dict[Path, int] = {}
    for stem in stems:
        public, secret = (key.decode() for key in zmq.curve_keypair())
        public_path, secret_path = get_key_paths(stem)
        # zmq.auth.create_certificates overwrites files, and makes the secret key world-readable.
        body = f'metadata\ncurve\n    public-key = "{public}"\n'
        contents[public_path] = f"# Public CURVE key.\n{body}".encode()
        contents[secret_path] = f'# Secret CURVE key. Give it to no one.\n{body}    secret-key = "{secret}"\n'.encode()
        modes |= {public_path: 0o644, secret_path: 0o600}
    with ExitStack() as rollback:
        for directory in (parent for stem in stems for parent in reversed(stem.parents)):
            if not directory.exists():
                directory.mkdir()
                rollback.callback(directory.rmdir)
        write_outputs(contents, overwrite, modes)
        rollback.pop_all()


def _read_certificate(path: Path) -> tuple[bytes, bytes | None]:
    format_error = DactdError(f"{path} is not a CURVE key file. Use a file created by 'dactd keys'.")
    try:
        if not path.is_file():
            raise DactdError(f"There is no key file {path}. Check the path, or create keys with 'dactd keys NAME'.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise format_error
        public, secret = zmq.auth.load_certificate(path)
    except OSError as error:
        raise DactdError(f"Cannot read the key {path}: {error.strerror}. Check its owner and mode.") from error
    except (ValueError, IndexError) as error:
        raise format_error from error
    if not all(Z85_KEY_PATTERN.fullmatch(key) for key in (public, secret) if key is not None):
        raise format_error
    return public, secret


def read_public_key(path: Path) -> bytes:
    return _read_certificate(path)[0]


def read_key_pair(path: Path) -> KeyPair:
    public, secret = _read_certificate(path)
    if secret is None:
        raise UsageError(f"{path} contains only a public key. Pass the {SECRET_SUFFIX} file to --key.")
    try:
        if zmq.curve_public(secret) == public:
            return KeyPair(public, secret)
    except zmq.ZMQError:
        pass
    raise DactdError(
        f"The public and secret keys in {path} do not belong together. Create a new pair with 'dactd keys NAME'."
    )


class _AllowList:
    """The credentials provider for pyzmq's authenticator, which requires the method name `callback`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        files = (
            file for path in paths for file in (sorted(path.glob(f"*{PUBLIC_SUFFIX}")) if path.is_dir() else [path])
        )
        self.keys = {read_public_key(file) for file in files}
        self._has_warned = False

    def callback(self, _domain: str, key: bytes) -> bool:
        # Warn only once: a refused client reconnects indefinitely, and would flood the log.
        if key not in self.keys and not self._has_warned:
            self._has_warned = True
            log.warning("Refused the key %s. To accept it, pass its file to --allow.", key.decode())
        return key in self.keys


def secure_server(
    context: zmq.Context[zmq.Socket[bytes]], socket: zmq.Socket[bytes], key: Path, allowed: Sequence[Path]
) -> Callable[[], None]:
    """Accept only the public keys in `allowed` (files or directories). Call it before `bind`.

    Call the returned function after closing the socket: with no authenticator, ZeroMQ accepts any key.
    """
    from zmq.auth.thread import ThreadAuthenticator  # imports asyncio, which would slow a client's start

    pair, allow_list = read_key_pair(key), _AllowList(allowed)
    if not allow_list.keys:
        raise UsageError(f"No client key is allowed. Pass --allow a {PUBLIC_SUFFIX} file, or a directory of them.")
    authenticator = ThreadAuthenticator(context)
    authenticator.configure_curve_callback(credentials_provider=allow_list)
    authenticator.start()
    socket.curve_secretkey, socket.curve_publickey, socket.curve_server = pair.secret, pair.public, True
    return authenticator.stop


def secure_client(socket: zmq.Socket[bytes], pair: KeyPair, server_key: bytes) -> None:
    """Accept only the server whose public key is `server_key`. Call it before `connect`."""
    socket.curve_secretkey, socket.curve_publickey, socket.curve_serverkey = pair.secret, pair.public, server_key
