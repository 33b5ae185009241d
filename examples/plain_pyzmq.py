"""Print each sentence's act, using only pyzmq: python examples/plain_pyzmq.py [ENDPOINT]"""

import json
import sys

import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.subscribe("act.")  # topics match by prefix, so "act.order" would receive only orders
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5575")
while True:
    _topic, body = socket.recv_multipart()
    event = json.loads(body)
    print(event["act"], event["text"], flush=True)
