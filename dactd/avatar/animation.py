"""Interpolates animation commands over time, as `assets/head/animation.js` does in the browser."""

import math

from dactd.avatar.expression_mapper import AnimationCommand, ExpressionCommand, MouthCommand
from dactd.avatar.expressions import CONTROLS, GESTURES, Weights

MOUTH_EASE_SECONDS = 0.09
CYCLES_PER_GESTURE = 2
SNAP_THRESHOLD = 0.002  # a value this close to its target is set to the target


class FaceAnimator:
    """Every `now` is in seconds, on the same clock."""

    def __init__(self, now: float) -> None:
        self._values = dict.fromkeys((*CONTROLS, "mouth_open"), 0.0)
        self._expression = self._gesture = ExpressionCommand({}, {}, ease_seconds=1, hold_seconds=0, gesture_seconds=1)
        self._mouth = MouthCommand(0)
        self._expression_start_time = self._gesture_start_time = self._mouth_start_time = self._frame_time = now

    def apply_command(self, command: AnimationCommand, now: float) -> None:
        if isinstance(command, MouthCommand):
            self._mouth, self._mouth_start_time = command, now
            return
        self._expression, self._expression_start_time = command, now
        if command.gestures:  # a command without gestures does not interrupt the current gesture
            self._gesture, self._gesture_start_time = command, now

    def compute_frame(self, now: float) -> Weights:
        """Return the value of every control: -1 to 1 for a gesture, otherwise 0 to 1."""
        elapsed_seconds, self._frame_time = now - self._frame_time, now
        expression = self._expression
        targets = dict(expression.pose) if now - self._expression_start_time < expression.hold_seconds else {}
        if now - self._mouth_start_time < self._mouth.hold_seconds:
            targets["mouth_open"] = self._mouth.open
        if (phase := (now - self._gesture_start_time) / self._gesture.gesture_seconds) < 1:
            oscillation = math.sin(2 * math.pi * CYCLES_PER_GESTURE * phase) * (1 - phase)
            targets |= {name: amplitude * oscillation for name, amplitude in self._gesture.gestures.items()}
        for name, value in self._values.items():
            ease_seconds = MOUTH_EASE_SECONDS if name == "mouth_open" or name in GESTURES else expression.ease_seconds
            target = targets.get(name, 0.0)
            residual = (value - target) * math.exp(-3 * elapsed_seconds / ease_seconds)  # 5% after `ease_seconds`
            self._values[name] = target + (residual if abs(residual) > SNAP_THRESHOLD else 0.0)
        return dict(self._values)
