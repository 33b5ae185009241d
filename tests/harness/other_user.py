"""Runs a client, `subscribe` or `get`, as another user. It reads its endpoint or URL from stdin."""

import encodings.idna  # noqa: F401  (sockets import it on first use)
import os
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import zmq
from zmq.utils.monitor import recv_monitor_message

NOBODY_ID = 65534
# Without root, the other user is one of the developer's subordinate uids. That needs Debian's package uidmap.
NAMESPACE_COMMAND = () if os.geteuid() == 0 else ("unshare", "--map-auto", "--map-root-user")
OTHER_USER_COMMAND = (*NAMESPACE_COMMAND, sys.executable, "-P", __file__)


def start_other_user(sandbox, *arguments):
    """The process and its uid. It connects after `send_target`."""
    process = sandbox.start_process(*arguments, program=OTHER_USER_COMMAND, stdin=subprocess.PIPE, bufsize=0)
    assert process.stdout.readline() == b"ready\n", process.stderr.read()
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    uid = int(status["Uid"].split()[0])
    assert uid != os.geteuid()
    return process, uid


def send_target(process, target):
    process.stdin.write(f"{target}\n".encode())


def print_topics(endpoint, secret_key=None, server_key=None):
    """Prints `refused` for each failed handshake, and the topic of each event."""
    subscriber = zmq.Context().socket(zmq.SUB)
    subscriber.ipv6 = "[" in endpoint
    if secret_key:
        subscriber.curve_secretkey, subscriber.curve_serverkey = secret_key.encode(), server_key.encode()
        subscriber.curve_publickey = zmq.curve_public(secret_key.encode())
    subscriber.subscribe(b"")
    monitor = subscriber.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
    subscriber.connect(endpoint)
    while readable := zmq.select([subscriber, monitor], [], [])[0]:
        if subscriber in readable:
            print(subscriber.recv_multipart()[0].decode(), flush=True)
        elif recv_monitor_message(monitor):
            print("refused", flush=True)


def print_http_status(url):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", urlsplit(url).path)
    print(connection.getresponse().status, flush=True)


if __name__ == "__main__":
    # After the imports, because the interpreter may be in a directory that only its owner can read.
    os.setgroups([])
    os.setgid(NOBODY_ID)
    os.setuid(NOBODY_ID)
    print("ready", flush=True)
    {"subscribe": print_topics, "get": print_http_status}[sys.argv[1]](*input().split())
