"""The XPUB socket that publishes events. It is not thread-safe."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from dactd.errors import DactdError, UsageError
from dactd.events import Event, to_frames
from dactd.labels import ACTS
from dactd.transport import addresses
from dactd.transport.access import AccessPolicy
from dactd.transport.curve import secure_server
from dactd.transport.peer_filter import PeerFilter

# These events cost CPU time, so they are produced only while they have a subscriber.
OPTIONAL_TOPICS = {"level": [b"level"], "partial": [f"partial.{act}".encode() for act in ACTS]}
SUBSCRIBE, UNSUBSCRIBE = b"\x01", b"\x00"  # the first byte of an XPUB subscription message
MAX_SUBSCRIPTION_BYTES = 4096
LINGER_MS = 250
SEND_HIGH_WATER_MARK = 5000  # events per subscriber; further events are dropped, which `seq` reveals
MAX_UPDATE_SECONDS = 0.02  # so that a flood of connections or subscriptions does not delay the events


@dataclass(frozen=True)
class SecuritySettings:
    key: Path | None = None
    allowed: Sequence[Path] = ()
    insecure: bool = False
    access_policy: AccessPolicy = field(default_factory=AccessPolicy)  # applies without `key`


class EventPublisher:
    def __init__(self, endpoint: str, security: SecuritySettings | None = None) -> None:
        security = security or SecuritySettings()
        self.endpoint = addresses.normalize_endpoint(endpoint)
        if security.allowed and not security.key:
            raise UsageError("--allow requires --key, the service's secret key. `dactd keys` generates both keys.")
        if not (addresses.is_local(self.endpoint) or security.key or security.insecure):
            raise UsageError(
                f"--bind {endpoint} would publish transcripts to the network unencrypted. "
                "Add --key and --allow (see `dactd keys`), or --insecure."
            )
        self.subscribed_types: frozenset[str] = (
            frozenset()
        )  # the subscribed keys of OPTIONAL_TOPICS; readable from any thread
        self._prefixes: set[bytes] = set()
        self._is_subscribed: dict[int, bool] = {}  # by the file descriptor of each open connection
        self._peer_filter: PeerFilter | None = None
        with contextlib.ExitStack() as cleanup:
            context: zmq.Context[zmq.Socket[bytes]] = cleanup.enter_context(zmq.Context())
            after_socket_close = cleanup.enter_context(contextlib.ExitStack())
            self._socket = cleanup.enter_context(context.socket(zmq.XPUB))
            self._socket.linger, self._socket.sndhwm = LINGER_MS, SEND_HIGH_WATER_MARK
            self._socket.maxmsgsize, self._socket.xpub_verbose = MAX_SUBSCRIPTION_BYTES, True
            self._socket.ipv6 = "[" in endpoint
            self._monitor = cleanup.enter_context(
                self._socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
            )
            cleanup.callback(self._socket.disable_monitor)
            if security.key:
                after_socket_close.callback(secure_server(context, self._socket, security.key, security.allowed))
            elif addresses.get_socket_path(self.endpoint) or not security.insecure:
                self._peer_filter = PeerFilter(self._socket, security.access_policy)
                after_socket_close.callback(self._peer_filter.close)
            # A file mode cannot express a list of users or keys, so the handshake enforces access.
            self._bind_socket(
                after_socket_close, 0o666 if security.key or security.access_policy.allows_other_users else 0o600
            )
            self._cleanup = cleanup.pop_all()

    def _bind_socket(self, after_socket_close: contextlib.ExitStack, file_mode: int) -> None:
        path = addresses.get_socket_path(self.endpoint)
        try:
            with addresses.reserve_socket_path(path) if path else contextlib.nullcontext():
                self._socket.bind(self.endpoint)
                if path:
                    path.chmod(file_mode, follow_symlinks=False)
        except zmq.ZMQError as error:
            is_in_use = error.errno == zmq.EADDRINUSE
            cause = "it is in use" if is_in_use else zmq.strerror(error.errno or 0)
            hint = "Stop the program that uses it, or choose" if is_in_use else "Choose"
            raise DactdError(f"Cannot bind {self.endpoint}: {cause}. {hint} another with --bind.") from error
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        if path:
            after_socket_close.callback(path.unlink, missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def subscriber_count(self) -> int:
        return sum(self._is_subscribed.values())

    def send(self, event: Event) -> None:
        self._socket.send_multipart(to_frames(event))

    def update_subscriptions(self) -> None:
        """Must be called regularly: the handshake of a new subscriber blocks until then."""
        deadline = time.monotonic() + MAX_UPDATE_SECONDS
        while True:
            # The monitor is polled last and read first, so that a connection is known before anything that it sent.
            has_request = self._peer_filter and self._peer_filter.has_request()
            has_message = self._socket.poll(0)
            if self._monitor.poll(0):
                self._read_monitor_event()
            elif has_message:
                self._handle_subscription(self._socket.recv(copy=False))
            elif self._peer_filter and has_request:
                self._peer_filter.process_request()
            else:
                break
            if time.monotonic() > deadline:
                break

    def _read_monitor_event(self) -> None:
        event = recv_monitor_message(self._monitor)
        descriptor = int(event["value"])
        if event["event"] == zmq.EVENT_DISCONNECTED:
            self._is_subscribed.pop(descriptor, None)
            return
        self._is_subscribed[descriptor] = False
        if self._peer_filter:
            self._peer_filter.add_connection(descriptor)

    def _handle_subscription(self, message: zmq.Frame) -> None:
        """Peers can send any bytes here, so only prefixes of OPTIONAL_TOPICS are stored."""
        action, prefix = message.bytes[:1], message.bytes[1:]
        if action == SUBSCRIBE and (descriptor := int(message.get(zmq.SRCFD))) in self._is_subscribed:
            self._is_subscribed[descriptor] = True
        if action == UNSUBSCRIBE:
            self._prefixes.discard(prefix)
        elif action == SUBSCRIBE and any(t.startswith(prefix) for topics in OPTIONAL_TOPICS.values() for t in topics):
            self._prefixes.add(prefix)
        prefixes = tuple(self._prefixes)
        self.subscribed_types = frozenset(
            event_type
            for event_type, topics in OPTIONAL_TOPICS.items()
            if any(topic.startswith(prefixes) for topic in topics)
        )
