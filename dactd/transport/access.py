"""Which users of this machine may receive transcripts, and which user is the peer of a local connection."""

import grp
import logging
import os
import pwd
import socket
import struct
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Any

from dactd.errors import UsageError

type SocketAddress = tuple[str, int, *tuple[Any, ...]]  # host and port, as from `getsockname` or an ASGI scope

# Without IPv6 the kernel has no second table.
TCP_TABLES = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
UCRED = struct.Struct("iII")  # pid, uid, gid

log = logging.getLogger(__name__)


class AccessPolicy:
    """Allows the user of this process, `users`, and the members of `groups`. Root is not special."""

    def __init__(self, users: Iterable[str] = (), groups: Iterable[str] = ()) -> None:
        self._uids = {os.geteuid(), *map(_parse_user, users)}
        self._gids = set(map(_parse_group, groups))
        self._logged_uids: set[int] = set()

    @property
    def allows_other_users(self) -> bool:
        return len(self._uids) > 1 or bool(self._gids)

    def allows_user(self, uid: int) -> bool:
        """Logs the first refusal of each `uid` only, because a refused client reconnects."""
        if uid in self._uids or (self._gids and self._gids & _get_group_ids(uid)):
            return True
        if uid not in self._logged_uids:
            self._logged_uids.add(uid)
            log.warning("Refused a client with uid %d. To admit it, add --allow-user %d or --allow-group.", uid, uid)
        return False

    def allows_tcp_peer(self, local_address: SocketAddress, peer_address: SocketAddress) -> bool:
        """False also if the peer has no open socket on this machine."""
        uid = find_tcp_peer_uid(local_address, peer_address)
        return uid is not None and self.allows_user(uid)

    def allows_connection(self, connection: socket.socket) -> bool:
        """`connection` is an accepted TCP or Unix socket."""
        if connection.family == socket.AF_UNIX:
            _, uid, _ = UCRED.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, UCRED.size))
            return self.allows_user(uid)
        return self.allows_tcp_peer(connection.getsockname(), connection.getpeername())


def is_loopback_host(host: str) -> bool:
    """No name but `localhost` counts, because any other can resolve differently when it is used."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def find_tcp_peer_uid(local_address: SocketAddress, peer_address: SocketAddress) -> int | None:
    """The owner of the socket at `peer_address` that is connected to `local_address`."""
    expected = [(_unmap_address(ip_address(host)), port) for host, port, *_ in (peer_address, local_address)]
    port_suffix = f":{peer_address[1]:04X}"
    # An IPv6 socket can connect to an IPv4 one, so the peer may be in either table.
    for table in TCP_TABLES:
        for row in table.read_text().splitlines()[1:]:
            _, source, destination, _, _, _, _, uid, _, inode, *_ = row.split()
            # A closed socket (such as one in TIME_WAIT) has inode 0, and can show uid 0 whoever owned it.
            is_candidate = inode != "0" and source.endswith(port_suffix)
            if is_candidate and [_parse_table_address(source), _parse_table_address(destination)] == expected:
                return int(uid)
    return None


def _parse_table_address(field: str) -> tuple[IPv4Address | IPv6Address, int]:
    """The kernel prints the host as 32-bit words in native byte order."""
    host, port = field.split(":")
    packed = b"".join(struct.pack("=I", word) for (word,) in struct.iter_unpack(">I", bytes.fromhex(host)))
    return _unmap_address(ip_address(packed)), int(port, 16)


def _unmap_address(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def _get_group_ids(uid: int) -> set[int]:
    """From the user database, because a TCP socket does not record the groups of its process."""
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return set()
    return set(os.getgrouplist(user.pw_name, user.pw_gid))


def _parse_user(user: str) -> int:
    try:
        return int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError, ValueError:
        raise UsageError(f"--allow-user {user!r} is not a user. Pass a user name or a numeric uid.") from None


def _parse_group(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError, ValueError:
        raise UsageError(f"--allow-group {group!r} is not a group. Pass a group name or a numeric gid.") from None
