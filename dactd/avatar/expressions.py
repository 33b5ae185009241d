"""The expressions file. `assets/expressions.toml` documents each key."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from dactd.errors import DactdError
from dactd.labels import ACTS, FUNCTIONS
from dactd.utils.filesystem import get_asset_path
from dactd.utils.toml import Range, read_toml, validate_toml

Weight = Annotated[float, Range(0, 1)]
Weights = dict[str, Weight]

FACE_CONTROLS = (
    "brow_raise", "brow_frown", "brow_worry", "eyes_wide", "eyes_narrow", "look_away",
    "smile", "lips_press", "lips_purse",
)  # fmt: skip
GESTURES = ("nod", "shake")
CONTROLS = (*FACE_CONTROLS, "tilt", *GESTURES)
MAX_SHAPE_COUNT, MAX_SHAPE_NAME_LENGTH = 16, 64  # per control, so that a frame always fits in one datagram


@dataclass(frozen=True)
class MotionSettings:
    partial_strength: Weight
    ease_seconds: Annotated[float, Range(0.01, 10)]
    hold_seconds: Annotated[float, Range(0.1, 3600)]
    gesture_seconds: Annotated[float, Range(0.1, 10)]
    closed_dbfs: Annotated[float, Range(-120, 0)]
    open_dbfs: Annotated[float, Range(-120, 0)]
    neck_metres: Annotated[float, Range(0, 1)]


@dataclass(frozen=True)
class ExpressionSettings:
    act: dict[str, Weights]
    function: dict[str, Weights]
    motion: MotionSettings
    vrm0: dict[str, Weights]
    vrm1: dict[str, Weights]

    def get_controls(self, act: str, function: str) -> Weights:
        return self.act.get(act, {}) | self.function.get(function, {})


EXPRESSION_SCHEMA = dict.fromkeys(CONTROLS, Weight)
BLEND_SHAPE_SCHEMA = dict.fromkeys((*FACE_CONTROLS, "mouth_open"), Weights)
FILE_SCHEMA = {
    "act": dict.fromkeys(ACTS, EXPRESSION_SCHEMA),
    "function": dict.fromkeys(FUNCTIONS, EXPRESSION_SCHEMA),
    "motion": MotionSettings,
    "vrm0": BLEND_SHAPE_SCHEMA,
    "vrm1": BLEND_SHAPE_SCHEMA,
}


def load_expressions(path: Path | None = None) -> ExpressionSettings:
    """Return the shipped expressions with the overrides from `path`."""
    tables = read_toml(get_asset_path("expressions.toml"), "expressions file")
    if path is not None:
        _apply_overrides(path, tables)
    tables["motion"] = MotionSettings(**tables["motion"])
    return ExpressionSettings(**tables)


def _apply_overrides(path: Path, tables: dict[str, Any]) -> None:
    for section, table in validate_toml(path, read_toml(path.expanduser(), "expressions file"), FILE_SCHEMA).items():
        for key, value in table.items():
            if section in ("vrm0", "vrm1") and not _has_valid_shapes(value):
                raise DactdError(
                    f"{path}: {section}.{key} is too large. "
                    f"Use up to {MAX_SHAPE_COUNT} shape names of 1 to {MAX_SHAPE_NAME_LENGTH} printable characters."
                )
            tables[section][key] = tables[section][key] | value if section in ("act", "function") else value
    closed_dbfs, open_dbfs = tables["motion"]["closed_dbfs"], tables["motion"]["open_dbfs"]
    if closed_dbfs >= open_dbfs:
        raise DactdError(
            f"{path}: motion.closed_dbfs ({closed_dbfs}) is not below motion.open_dbfs ({open_dbfs}). "
            "Lower closed_dbfs or raise open_dbfs."
        )


def _has_valid_shapes(weights: Weights) -> bool:
    return len(weights) <= MAX_SHAPE_COUNT and all(
        name.isprintable() and 0 < len(name) <= MAX_SHAPE_NAME_LENGTH for name in weights
    )
