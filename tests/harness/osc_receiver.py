"""A real OSC server that receives VMC message_signatures as an avatar program does."""

import time

from pythonosc.dispatcher import Dispatcher
from pythonosc.osc_server import BlockingOSCUDPServer

from tests.harness.subscribers import TIMEOUT_SECONDS


class OscReceiver(BlockingOSCUDPServer):
    timeout = 0.1

    def __init__(self) -> None:
        self.frames, self.head_poses, self.message_signatures, self._blend_values = [], [], [], {}
        dispatcher = Dispatcher()
        dispatcher.set_default_handler(self._record_message)
        super().__init__(("127.0.0.1", 0), dispatcher)
        self.port = self.server_address[1]

    def _record_message(self, address, *arguments) -> None:
        self.message_signatures.append((address, *map(type, arguments)))
        if address == "/VMC/Ext/Blend/Val":
            self._blend_values[arguments[0]] = arguments[1]
        elif address == "/VMC/Ext/Blend/Apply":
            self.frames.append(dict(self._blend_values))
        elif address == "/VMC/Ext/Bone/Pos":
            self.head_poses.append(arguments)

    def receive_frames_until(self, predicate) -> list[dict[str, float]]:
        """Return the next frames, up to the first that satisfies `predicate`."""
        start_index, deadline = len(self.frames), time.monotonic() + TIMEOUT_SECONDS
        while len(self.frames) == start_index or not predicate(self.frames[-1]):
            assert time.monotonic() < deadline, self.frames[-1:]
            self.handle_request()
        return self.frames[start_index:]
