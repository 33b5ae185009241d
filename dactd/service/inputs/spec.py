"""Parses `--input [STREAM=]DEVICE[#CHANNEL]`."""

import re
from dataclasses import dataclass

from dactd.errors import UsageError
from dactd.events import DEFAULT_STREAM

STDIN = "-"
MAX_STREAMS = 32
INPUT_PATTERN = re.compile(r"(?:(?P<stream>[\w.-]{1,64})=)?(?P<device>.*?)(?:#(?P<channel>[1-9]\d?))?", re.DOTALL)


@dataclass(frozen=True)
class InputSpec:
    stream: str
    device: str
    channel: int | None


def parse_inputs(texts: list[str]) -> list[InputSpec]:
    if len(texts) > MAX_STREAMS:
        raise UsageError(f"--input is given {len(texts)} times. The maximum is {MAX_STREAMS}.")
    inputs: list[InputSpec] = []
    for text in texts:
        match = INPUT_PATTERN.fullmatch(text.strip())
        if not match or not match["device"] or (match["device"] == STDIN and match["channel"]):
            raise UsageError(f"--input '{text}' is invalid. Use DEVICE, STREAM=DEVICE, STREAM=DEVICE#CHANNEL or -.")
        spec = InputSpec(match["stream"] or DEFAULT_STREAM, match["device"], int(match["channel"] or 0) or None)
        if any(spec.stream == other.stream for other in inputs):
            raise UsageError(f"Two inputs have the stream name '{spec.stream}'. Name each: --input NAME=DEVICE.")
        if spec.device == STDIN and any(other.device == STDIN for other in inputs):
            raise UsageError("Two inputs read standard input. Only one --input may be -.")
        inputs.append(spec)
    return inputs
