"""Sends animation frames to a VRM avatar over the VMC protocol, which is OSC over UDP."""

import logging
import math
import socket
import time
from collections.abc import Iterator
from typing import Any, NoReturn, Self

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from pythonosc.udp_client import UDPClient

from dactd.avatar.animation import FaceAnimator
from dactd.avatar.expression_mapper import ExpressionMapper
from dactd.avatar.expressions import Weights
from dactd.errors import UsageError
from dactd.subscribers.client import Client
from dactd.subscribers.messages import Notice

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 39539
FRAME_INTERVAL_SECONDS = 1 / 60
RESEND_INTERVAL_SECONDS = 0.5  # for an unchanged frame: UDP can lose it, and the receiver can start late
NOD_DEGREES, SHAKE_DEGREES, TILT_DEGREES = 16, 18, 8

log = logging.getLogger(__name__)


def _compute_head_rotation(controls: Weights) -> list[float]:
    """Return the quaternion x, y, z, w of Unity's `Quaternion.Euler(nod, shake, tilt)`."""
    max_degrees = (("nod", NOD_DEGREES), ("shake", SHAKE_DEGREES), ("tilt", TILT_DEGREES))
    half_angles = [math.radians(controls.get(name, 0.0) * degrees) / 2 for name, degrees in max_degrees]
    (sx, sy, sz), (cx, cy, cz) = map(math.sin, half_angles), map(math.cos, half_angles)
    return [
        sx * cy * cz + cx * sy * sz,
        cx * sy * cz - sx * cy * sz,
        cx * cy * sz - sx * sy * cz,
        cx * cy * cz + sx * sy * sz,
    ]


class VmcSender:
    """Sends a neutral frame on exit, because VMC values never expire."""

    def __init__(self, host: str, port: int, shapes: dict[str, Weights], neck_metres: float | None) -> None:
        """`shapes` maps controls to blend shapes. If `neck_metres` is None, the head bone is not sent."""
        try:
            # IPv4 first: `localhost` also resolves to ::1, where few avatar programs listen.
            family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
        except (OSError, UnicodeError) as error:
            raise UsageError(
                f"Cannot resolve --host {host!r}. Give a host name or an IP address, without a port."
            ) from error
        self._udp_client = UDPClient(str(address[0]), port, family=family)
        self._shapes, self._neck_metres = shapes, neck_metres
        self._start_time, self._is_failing = time.monotonic(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.send_frame({})
        self._udp_client.close()

    def send_frame(self, controls: Weights) -> None:
        bundle = OscBundleBuilder(IMMEDIATELY)
        for address, arguments in self._generate_messages(controls):
            bundle.add_content(build_msg(address, arguments))
        try:
            self._udp_client.send(bundle.build())
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.warning("Cannot send a VMC frame: %s. Retrying; check the network.", error.strerror)
            self._is_failing = True

    def _generate_messages(self, controls: Weights) -> Iterator[tuple[str, list[Any]]]:
        yield "/VMC/Ext/OK", [1]
        yield "/VMC/Ext/T", [time.monotonic() - self._start_time]
        if self._neck_metres is not None:
            yield "/VMC/Ext/Bone/Pos", ["Head", 0.0, self._neck_metres, 0.0, *_compute_head_rotation(controls)]
        values: Weights = {}
        for control, shapes in self._shapes.items():
            for shape, weight in shapes.items():
                values[shape] = values.get(shape, 0.0) + weight * controls.get(control, 0.0)
        for shape, value in values.items():
            yield "/VMC/Ext/Blend/Val", [shape, min(value, 1.0)]
        yield "/VMC/Ext/Blend/Apply", []


def drive_avatar(client: Client, mapper: ExpressionMapper, sender: VmcSender) -> NoReturn:
    animator = FaceAnimator(time.monotonic())
    sent_controls: Weights = {}
    next_frame_time = resend_time = 0.0
    while True:
        message = client.receive(max(next_frame_time - time.monotonic(), 0))
        now = time.monotonic()
        if isinstance(message, Notice):
            log.info("%s", message)
        elif message and (command := mapper.map_message(message)):
            animator.apply_command(command, now)
        if now >= next_frame_time:
            next_frame_time = now + FRAME_INTERVAL_SECONDS
            if (controls := animator.compute_frame(now)) != sent_controls or now >= resend_time:
                sender.send_frame(controls)
                sent_controls, resend_time = controls, now + RESEND_INTERVAL_SECONDS
