"""Applies an access policy to the connections of a ZeroMQ socket, before their handshakes complete.

An authentication (ZAP) request suspends a handshake, but does not identify the connection. The socket monitor does, and
reports each connection before its request. So every accepted connection is checked, and shut down if it is refused,
before any later request is approved.

XPUB_MANUAL is not a safe alternative: in libzmq 4.3.5, a message that is not a subscription shifts its queue of pipes,
so that one peer's subscription is granted to another.
"""

import errno
import os
import socket
from contextlib import ExitStack

import zmq

from dactd.transport.access import AccessPolicy

ZAP_ENDPOINT = "inproc://zeromq.zap.01"
CLOSED_CONNECTION_ERRNOS = (errno.EBADF, errno.ENOTSOCK, errno.ENOTCONN)


class PeerFilter:
    """Create it before `server` binds, and close it after `server`: with no ZAP handler, ZeroMQ admits every peer."""

    def __init__(self, server: zmq.Socket[bytes], policy: AccessPolicy) -> None:
        self._server, self._policy = server, policy
        self._unchecked_descriptors: set[int] = set()
        self._handler = server.context.socket(zmq.REP)
        self._handler.bind(ZAP_ENDPOINT)
        server.zap_domain = b"dactd"  # without a domain, a socket that has no keys sends no requests

    def close(self) -> None:
        self._handler.close(linger=0)

    def add_connection(self, descriptor: int) -> None:
        """Call it for each EVENT_ACCEPTED."""
        self._unchecked_descriptors.add(descriptor)

    def has_request(self) -> bool:
        return bool(self._handler.poll(0))

    def process_request(self) -> None:
        """Check one connection or, if none is left, approve the request.

        Call it only if the monitor was empty after `has_request` returned True.
        """
        if not self._unchecked_descriptors:
            version, request_id, *_ = self._handler.recv_multipart()
            self._handler.send_multipart([version, request_id, b"200", b"OK", b"", b""])
            return
        try:
            self._check_connection(descriptor := self._unchecked_descriptors.pop())
        except OSError as error:
            if (
                error.errno not in CLOSED_CONNECTION_ERRNOS
            ):  # such as EMFILE: retry, so that no handshake completes unchecked
                self._unchecked_descriptors.add(descriptor)

    def _check_connection(self, descriptor: int) -> None:
        # ZeroMQ's thread can close `descriptor` at any time, and any other file can then reuse it.
        # The duplicate makes the check and the shutdown apply to the same socket.
        with ExitStack() as stack:
            stack.callback(os.close, duplicate := os.dup(descriptor))
            connection = socket.socket(fileno=duplicate)
            stack.callback(connection.detach)
            if self._belongs_to_server(connection) and not self._policy.allows_connection(connection):
                connection.shutdown(socket.SHUT_RDWR)

    def _belongs_to_server(self, connection: socket.socket) -> bool:
        endpoint, address = self._server.getsockopt_string(zmq.LAST_ENDPOINT), connection.getsockname()
        if endpoint.startswith("ipc://"):
            return endpoint == f"ipc://{address}"
        return connection.family in (socket.AF_INET, socket.AF_INET6) and endpoint.endswith(f":{address[1]}")
