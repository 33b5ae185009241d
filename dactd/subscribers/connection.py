"""A non-blocking SUB socket to one service, with automatic reconnection."""

import logging
import math
import re
import struct
import time
from collections.abc import Iterator
from enum import Enum, auto

import zmq

from dactd.errors import UsageError
from dactd.events import DEFAULT_ENDPOINT, MAX_MESSAGE_BYTES, MalformedEventError, WireEvent, decode_event
from dactd.subscribers.messages import Connection, Message
from dactd.subscribers.sequence_tracker import SequenceTracker
from dactd.transport.curve import KeyPair, secure_client

RETRY_SECONDS = 1.0
ENDPOINT_PATTERN = re.compile(r"tcp://\S+:(?P<port>[1-9][0-9]{0,4})|ipc://.+")
HANDSHAKE_FAILURES = (
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_AUTH
)
MONITORED_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | HANDSHAKE_FAILURES
SOCKET_OPTIONS = {
    zmq.LINGER: 0,
    zmq.RCVHWM: 10_000,
    # Above this size ZeroMQ disconnects, which loses other messages too. Below it, the decoder skips single messages.
    zmq.MAXMSGSIZE: 8 * MAX_MESSAGE_BYTES,
    # Detects a peer that lost power and sent no FIN.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 5,
    zmq.TCP_KEEPALIVE_INTVL: 2,
    zmq.TCP_KEEPALIVE_CNT: 3,
}

log = logging.getLogger(__name__)


class ConnectionState(Enum):
    CONNECTING = auto()  # ZeroMQ retries by itself until a service listens
    CONNECTED = auto()
    FAILED = auto()  # needs a new socket: ZeroMQ does not retry after a failed handshake or an oversized message


class SubscriberConnection:
    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], endpoint: str, keys: tuple[KeyPair, bytes] | None
    ) -> None:
        self._context, self._endpoint, self._keys = context, endpoint, keys
        self._tracker = SequenceTracker()
        self._last_notice: Connection | None = None
        self._logged_errors: set[str] = set()
        self._connect_socket()

    def _connect_socket(self) -> None:
        endpoint_error = UsageError(
            f"Cannot connect to '{self._endpoint}'. Write it like {DEFAULT_ENDPOINT} or ipc:///a/path."
        )
        if not (match := ENDPOINT_PATTERN.fullmatch(self._endpoint)) or int(match["port"] or 0) > 65535:
            raise endpoint_error
        self.socket = self._context.socket(zmq.SUB)
        for option, value in SOCKET_OPTIONS.items():
            self.socket.set(option, value)
        self.socket.set(zmq.IPV6, "[" in self._endpoint)
        if self._keys:
            secure_client(self.socket, *self._keys)
        self.socket.subscribe(b"")  # `seq` counts every topic, so a topic filter would be reported as loss
        self.monitor = self.socket.get_monitor_socket(MONITORED_EVENTS)
        self._state = ConnectionState.CONNECTING
        self.retry_deadline = time.monotonic() + RETRY_SECONDS
        try:
            self.socket.connect(self._endpoint)
        except zmq.ZMQError as error:
            raise endpoint_error from error

    def poll_messages(self) -> Iterator[Message]:
        """Process at most one pending input. A disconnection is reported after the events that preceded it."""
        if self._state is ConnectionState.CONNECTED and self.socket.poll(0):
            yield from self._receive_event()
        elif self.monitor.poll(0):
            yield from self._handle_monitor_event(struct.unpack("=HI", self.monitor.recv_multipart()[0])[0])
        elif self.socket.poll(0):
            yield from self._receive_event()
        elif time.monotonic() >= self.retry_deadline:
            yield from self._retry_connection()

    def _receive_event(self) -> Iterator[Message]:
        try:
            event = decode_event(self.socket.recv_multipart(), self._endpoint)
        except MalformedEventError as error:
            if str(error) not in self._logged_errors:
                self._logged_errors.add(str(error))
                log.warning("Skipped a message from %s: %s. Check that dactd runs there.", self._endpoint, error)
            return
        yield from self._tracker.track_event(event)
        if isinstance(event, WireEvent):
            yield event

    def _handle_monitor_event(self, monitor_event: int) -> Iterator[Connection]:
        if monitor_event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._state, self.retry_deadline = ConnectionState.CONNECTED, math.inf
            yield from self._report_change(Connection(self._endpoint, "connected"))
            return
        previous_state, self._state = self._state, ConnectionState.FAILED
        self.retry_deadline = min(self.retry_deadline, time.monotonic() + RETRY_SECONDS)
        if monitor_event & HANDSHAKE_FAILURES:
            yield from self._report_change(Connection(self._endpoint, "refused"))
        elif previous_state is ConnectionState.CONNECTED:
            yield from self._report_change(Connection(self._endpoint, "disconnected"))

    def _retry_connection(self) -> Iterator[Connection]:
        if self._last_notice is None:
            yield from self._report_change(Connection(self._endpoint, "disconnected"))
        self.retry_deadline = math.inf
        if self._state is ConnectionState.FAILED:
            self.socket.disable_monitor()
            self.monitor.close(0)
            self.socket.close()
            self._connect_socket()

    def _report_change(self, notice: Connection) -> Iterator[Connection]:
        if notice != self._last_notice:
            self._last_notice = notice
            yield notice
