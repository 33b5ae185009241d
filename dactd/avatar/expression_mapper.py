"""Maps events to animation commands, for both the talking head and the VMC sender."""

import time
from dataclasses import dataclass

from dactd.avatar.expressions import GESTURES, ExpressionSettings, Weights
from dactd.subscribers.messages import ActEvent, LevelEvent, Message, PartialEvent, RejectedEvent, SpeechEvent

LEVEL_TTL_SECONDS = 0.25  # level events arrive every 0.05 s; the mouth closes when the last one expires


# The field names of both commands are the JSON keys of their server-sent events.
@dataclass(frozen=True)
class ExpressionCommand:
    """Ease into `pose`, play `gestures` once, and return to neutral after `hold_seconds`."""

    pose: Weights
    gestures: Weights
    ease_seconds: float
    hold_seconds: float
    gesture_seconds: float


@dataclass(frozen=True)
class MouthCommand:
    open: float  # 0 to 1
    hold_seconds: float = LEVEL_TTL_SECONDS


type AnimationCommand = ExpressionCommand | MouthCommand


class ExpressionMapper:
    """With several streams, the expression follows the latest sentence and the mouth follows the loudest stream."""

    def __init__(self, expressions: ExpressionSettings) -> None:
        self._expressions, self._motion = expressions, expressions.motion
        self._partial_source: tuple[str, str] | None = None  # endpoint and stream of the displayed partial
        self._loudest_source, self._loudest_dbfs, self._loudest_expiry_time = ("", ""), 0.0, 0.0

    def map_message(self, message: Message) -> AnimationCommand | None:
        match message:
            case ActEvent():
                self._partial_source = None
                return self._create_expression_command(self._expressions.get_controls(message.act, message.function))
            case PartialEvent():
                self._partial_source = (message.endpoint, message.stream)
                controls = self._expressions.get_controls(message.act, message.function)
                strength = self._motion.partial_strength
                pose = {name: round(value * strength, 3) for name, value in controls.items() if name not in GESTURES}
                return self._create_expression_command(pose)
            case SpeechEvent(edge="end") | RejectedEvent():
                if self._partial_source == (message.endpoint, message.stream):
                    self._partial_source = None
                    return self._create_expression_command({})
            case LevelEvent():
                return self._create_mouth_command(message)
        return None

    def _create_expression_command(self, controls: Weights) -> ExpressionCommand:
        pose = {name: value for name, value in controls.items() if value and name not in GESTURES}
        gestures = {name: value for name, value in controls.items() if value and name in GESTURES}
        return ExpressionCommand(
            pose, gestures, self._motion.ease_seconds, self._motion.hold_seconds, self._motion.gesture_seconds
        )

    def _create_mouth_command(self, level: LevelEvent) -> MouthCommand | None:
        source, now = (level.endpoint, level.stream), time.monotonic()
        if source != self._loudest_source and level.dbfs < self._loudest_dbfs and now < self._loudest_expiry_time:
            return None
        self._loudest_source, self._loudest_dbfs = source, level.dbfs
        self._loudest_expiry_time = now + LEVEL_TTL_SECONDS
        opening = (level.dbfs - self._motion.closed_dbfs) / (self._motion.open_dbfs - self._motion.closed_dbfs)
        return MouthCommand(round(min(max(opening, 0.0), 1.0), 3))
