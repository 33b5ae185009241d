"""Runs a command after bringing up loopback, which is down in a new network namespace."""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
NETWORK_NAMESPACE_PREFIX = ("unshare", "--map-root-user", "--net", sys.executable, "-P", __file__)

if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execv(sys.argv[1], sys.argv[1:])
