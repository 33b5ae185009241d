"""The synchronous and asyncio clients. This module must not import the model libraries."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import zmq

from dactd.errors import DactdError, UsageError, format_suggestion
from dactd.events import DEFAULT_ENDPOINT, Event
from dactd.labels import ACTS
from dactd.subscribers.connection import SubscriberConnection
from dactd.subscribers.messages import ActEvent, Connection, EventHeader, LevelEvent, Loss, Message, PartialEvent
from dactd.transport.curve import KeyPair, read_key_pair, read_public_key

__all__ = ["AsyncClient", "Client"]

MAX_POLL_SECONDS = 60
DRAIN_SECONDS = 0.25

log = logging.getLogger(__name__)


def _normalize_names(names: str | Iterable[str]) -> list[str]:
    return [name.strip() for name in ([names] if isinstance(names, str) else names)]


def _read_keys(
    endpoint_count: int, key: str | Path | None, server_key: str | Path | Sequence[str | Path]
) -> Sequence[tuple[KeyPair, bytes] | None]:
    """Return the client key pair and the server public key for each endpoint."""
    server_keys = [server_key] if isinstance(server_key, str | Path) else list(server_key)
    if key is None and not server_keys:
        return [None] * endpoint_count
    if key is None or not server_keys:
        raise UsageError("One key is missing. Give both --key (your secret key) and --server-key (the service's).")
    if len(server_keys) not in (1, endpoint_count):
        raise UsageError(
            f"Got {len(server_keys)} server keys for {endpoint_count} endpoints. Give one for all, or one for each."
        )
    pair = read_key_pair(Path(key).expanduser())
    keys = [(pair, read_public_key(Path(path).expanduser())) for path in server_keys]
    return keys * (endpoint_count // len(keys))


def _compute_deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _has_timed_out(deadline: float, had_input: bool) -> bool:
    """A matching event may be queued behind filtered ones, so the queue is drained for up to DRAIN_SECONDS more."""
    return time.monotonic() >= deadline + (DRAIN_SECONDS if had_input else 0)


class _BaseClient:
    """Connections and filters; the subclasses implement the waiting."""

    def __init__(
        self,
        endpoints: str | Sequence[str] = DEFAULT_ENDPOINT,
        levels: bool = False,
        *,
        acts: str | Iterable[str] = (),
        streams: str | Iterable[str] = (),
        key: str | Path | None = None,
        server_key: str | Path | Sequence[str | Path] = (),
    ) -> None:
        """Connect to services, which need not be running yet.

        `levels` enables `level` events. `acts` filters acts and partials, and `streams` all events; empty means all.
        `key` is the client's secret key file. `server_key` is one public key file, or one per endpoint.
        """
        self._levels, self._acts, self._streams = levels, set(_normalize_names(acts)), set(_normalize_names(streams))
        for act in self._acts.difference(ACTS):
            raise UsageError(f"There is no act '{act}'. {format_suggestion(act, ACTS)}")
        if not (addresses := _normalize_names(endpoints)):
            raise UsageError(f"There is no endpoint to connect to. Name one, such as {DEFAULT_ENDPOINT}.")
        services = dict(zip(addresses, _read_keys(len(addresses), key, server_key), strict=True))
        self._pending: deque[Message] = deque()
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        try:
            self._connections = [
                SubscriberConnection(self._context, endpoint, keys) for endpoint, keys in services.items()
            ]
        except DactdError:
            self.close()
            raise

    def close(self) -> None:
        self._context.destroy(linger=0)

    def _matches_filters(self, message: Message) -> bool:
        if isinstance(message, Connection):
            return True
        if self._streams and message.stream not in self._streams:
            return False
        if isinstance(message, ActEvent | PartialEvent):
            return not self._acts or message.act in self._acts
        return self._levels or not isinstance(message, LevelEvent)

    def _poll_connections(self) -> None:
        """Poll round-robin, so that a busy service cannot starve the others."""
        for connection in self._connections:
            self._pending.extend(filter(self._matches_filters, connection.poll_messages()))

    def _prepare_poll(self, poller: zmq.Poller, deadline: float) -> int:
        """Register the sockets and return the poll timeout in milliseconds."""
        for connection in self._connections:
            poller.register(connection.socket, zmq.POLLIN)
            poller.register(connection.monitor, zmq.POLLIN)
        timeout = min(deadline, *(connection.retry_deadline for connection in self._connections)) - time.monotonic()
        return math.ceil(1000 * min(max(timeout, 0), MAX_POLL_SECONDS))


class Client(_BaseClient):
    """An iterator over events and notices. It is not thread-safe."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        while (message := self.receive()) is None:
            pass
        return message

    def receive(self, timeout: float | None = None) -> Message | None:
        """Return the next event or notice, or None after `timeout` seconds. A `timeout` of 0 does not block."""
        deadline = _compute_deadline(timeout)
        while not self._pending:
            poller = zmq.Poller()
            had_input = poller.poll(self._prepare_poll(poller, deadline))
            self._poll_connections()
            if _has_timed_out(deadline, bool(had_input)):
                break
        return self._pending.popleft() if self._pending else None

    def receive_raw(self, timeout: float | None = None) -> Event | None:
        """Return the JSON object of the next event. Losses are logged, and other notices are discarded."""
        deadline = _compute_deadline(timeout)
        while (message := self.receive(max(deadline - time.monotonic(), 0))) is not None:
            if isinstance(message, EventHeader):
                return message.raw
            if isinstance(message, Loss):
                log.warning("%s", message)
        return None


class AsyncClient(_BaseClient):
    """`Client` for asyncio. A cancelled `receive` loses nothing."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while (message := await self.receive()) is None:
            pass
        return message

    async def receive(self, timeout: float | None = None) -> Message | None:
        """Return the next event or notice, or None after `timeout` seconds. A `timeout` of 0 does not block."""
        import asyncio  # a module-level import would double the import time of `Client`

        import zmq.asyncio

        deadline = _compute_deadline(timeout)
        while not self._pending:
            await asyncio.sleep(0)  # a backlog must not starve other tasks
            poller = zmq.asyncio.Poller()
            had_input = await poller.poll(self._prepare_poll(poller, deadline))
            self._poll_connections()
            if _has_timed_out(deadline, bool(had_input)):
                break
        return self._pending.popleft() if self._pending else None
