"""The wire format: payloads, typed events, their codec and their JSON Schema.

Subscribers and the command line import this module at startup, so msgspec is imported on first use.
`python -m dactd.events > assets/events.schema.json` regenerates the schema.
"""

import json
import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Literal, get_args

from dactd.labels import ACTS, FUNCTIONS

WIRE_VERSION = 1
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5575"
DEFAULT_STREAM = "default"
MAX_MESSAGE_BYTES = 2**20

Event = dict[str, Any]
State = Literal["starting", "listening", "muted", "no_input", "stopping"]
RejectionReason = Literal["error", "dropout", "mute", "noise", "language"]


def _annotate_schema(**keywords: object) -> object:
    """JSON Schema keywords that the decoder does not enforce, so that it accepts the values of a newer service."""
    import msgspec

    return msgspec.Meta(extra_json_schema=keywords)


# `type` statements are evaluated lazily.
type Seconds = Annotated[float, _annotate_schema(minimum=0, description="Seconds of the stream's audio.")]
type Probability = Annotated[float, _annotate_schema(minimum=0, maximum=1)]
type ActProbabilities = Annotated[dict[str, Probability], _annotate_schema(required=ACTS)]
type Decibels = Annotated[float, _annotate_schema(minimum=-100, maximum=0)]
type Counter = Annotated[int, _annotate_schema(minimum=0)]
type ActId = Annotated[int, _annotate_schema(minimum=1)]
type ActName = Annotated[str, _annotate_schema(enum=ACTS)]
type FunctionName = Annotated[str, _annotate_schema(enum=FUNCTIONS)]
type StateName = Annotated[str, _annotate_schema(enum=get_args(State))]
type ReasonName = Annotated[str, _annotate_schema(enum=get_args(RejectionReason))]
type SentenceActs = Annotated[list[SentenceAct], _annotate_schema(minItems=2)]


@dataclass(frozen=True)
class TimedWord:
    word: str
    start: Seconds
    end: Seconds


@dataclass(frozen=True)
class SentenceAct:
    """One sentence of a typed line that has several."""

    text: str
    act: ActName
    function: FunctionName
    confidence: Probability


@dataclass(frozen=True)
class DialogueAct:
    WIRE_TYPE: ClassVar[str] = "act"

    act: ActName
    function: FunctionName
    confidence: Probability
    probabilities: ActProbabilities
    text: str
    start: Seconds
    end: Seconds
    words: list[TimedWord]
    sentences: SentenceActs = field(default_factory=list, kw_only=True)  # omitted from the wire when empty


@dataclass(frozen=True)
class PartialDialogueAct(DialogueAct):
    WIRE_TYPE: ClassVar[str] = "partial"


@dataclass(frozen=True)
class Rejected:
    WIRE_TYPE: ClassVar[str] = "rejected"

    reason: ReasonName
    start: Seconds
    end: Seconds


@dataclass(frozen=True)
class SpeechBoundary:
    WIRE_TYPE: ClassVar[str] = "speech"

    edge: str  # "start" or "end"; on the wire it is the suffix of the topic
    at: Seconds


@dataclass(frozen=True)
class AudioLevel:
    WIRE_TYPE: ClassVar[str] = "level"

    dbfs: Decibels


@dataclass(frozen=True)
class StreamStatus:
    WIRE_TYPE: ClassVar[str] = "status"

    state: StateName
    reason: str
    lost_seconds: Seconds
    version: str
    model: str


@dataclass(frozen=True)
class EventHeader:
    """Common fields. `run` changes at each start, `seq` counts events from 1, and `time` is Unix time at sending."""

    type: str
    topic: str
    run: str
    stream: str
    seq: Counter
    time: float
    endpoint: str  # the sending service
    raw: Event = field(repr=False)  # the JSON object, including unknown fields


@dataclass(frozen=True)
class ActEvent(DialogueAct, EventHeader):
    """The final label of a sentence. From speech, `text` ends in `?` for a question, and in `.` or `!` otherwise.

    `sentences` is present only for a typed line of several sentences.
    The act of the line is that of its last question or order, or else `statement`.
    """

    id: ActId


@dataclass(frozen=True)
class PartialEvent(PartialDialogueAct, EventHeader):
    """A provisional label of an unfinished sentence. `id` is that of the next act."""

    id: ActId


@dataclass(frozen=True)
class RejectedEvent(Rejected, EventHeader):
    """Audio that produced no act. The event never contains words."""


@dataclass(frozen=True)
class SpeechEvent(SpeechBoundary, EventHeader):
    """The start or the end of speech."""


@dataclass(frozen=True)
class LevelEvent(AudioLevel, EventHeader):
    """The input level. `seq` repeats that of the previous event."""


@dataclass(frozen=True)
class StatusEvent(StreamStatus, EventHeader):
    """The state of a stream. `last_id` is the `id` of its latest act, or 0."""

    last_id: Counter


Payload = DialogueAct | Rejected | SpeechBoundary | AudioLevel | StreamStatus
WireEvent = ActEvent | PartialEvent | RejectedEvent | SpeechEvent | LevelEvent | StatusEvent
EVENT_CLASSES: dict[str, type[EventHeader]] = {
    event_class.WIRE_TYPE: event_class for event_class in get_args(WireEvent)
}


class MalformedEventError(ValueError):
    """The message never quotes the event, which may contain a transcript."""


def create_run_id() -> str:
    return os.urandom(4).hex()


class EventSequencer:
    """Converts the payloads of one stream to events with consecutive `seq` and `id` values."""

    def __init__(self, run: str, stream: str = DEFAULT_STREAM) -> None:
        self.run, self.stream = run, stream
        self._seq = self._last_id = 0

    def create_event(self, payload: Payload | Event) -> Event:
        """A replayed event keeps its content and gets a new header."""
        body = payload if isinstance(payload, dict) else _serialize_payload(payload)
        event_type = body["type"]
        if event_type != AudioLevel.WIRE_TYPE:
            self._seq += 1
        header = {"v": WIRE_VERSION, "type": event_type, "topic": body["topic"], "run": self.run}
        header |= {"stream": self.stream, "seq": self._seq, "time": round(time.time(), 3)}
        match event_type:
            case DialogueAct.WIRE_TYPE:
                header["id"] = self._last_id = self._last_id + 1
            case PartialDialogueAct.WIRE_TYPE:
                header["id"] = self._last_id + 1
            case StreamStatus.WIRE_TYPE:
                header["last_id"] = self._last_id
        return header | {name: value for name, value in body.items() if name not in header}


def _serialize_payload(payload: Payload) -> Event:
    body, event_type = asdict(payload), payload.WIRE_TYPE
    if body.get("sentences") == []:
        del body["sentences"]
    suffix = payload.reason if isinstance(payload, Rejected) else body.pop("edge", body.get("act"))
    return {"type": event_type, "topic": f"{event_type}.{suffix}" if suffix else event_type, **body}


def encode_event(event: Event) -> bytes:
    # File names can contain surrogates, which are written as JSON escapes. msgspec.json rejects those.
    return json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")


def to_frames(event: Event) -> list[bytes]:
    return [event["topic"].encode(errors="replace"), encode_event(event)]


def decode_event(frames: Sequence[bytes], endpoint: str) -> EventHeader:
    """Return the typed event, or a bare `EventHeader` for an unknown `type`."""
    import msgspec

    if len(frames) != 2:
        raise MalformedEventError("it does not have two frames")
    if sum(map(len, frames)) > MAX_MESSAGE_BYTES:
        raise MalformedEventError("it is larger than 1 MB")
    try:
        raw = json.loads(frames[1].decode(), parse_float=_parse_finite_float, parse_constant=_parse_finite_float)
    except (ValueError, RecursionError) as error:
        raise MalformedEventError("it is not UTF-8 JSON") from error
    if not isinstance(raw, dict) or raw.get("v") != WIRE_VERSION:
        raise MalformedEventError(f"it is not version {WIRE_VERSION} of the wire format")
    local_fields = {"endpoint": endpoint, "raw": raw, "edge": str(raw.get("topic")).removeprefix("speech.")}
    try:
        return msgspec.convert(raw | local_fields, EVENT_CLASSES.get(str(raw.get("type")), EventHeader))
    except UnicodeError as error:
        raise MalformedEventError("it has a key that is not valid Unicode") from error
    except msgspec.ValidationError as error:
        # Without list indices the set of messages is finite, so callers can deduplicate them.
        detail = re.sub(r"\[\d+\]", "[]", str(error))
        raise MalformedEventError(f"it has an invalid field ({detail})") from error


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("JSON does not allow infinity or NaN")
    return value


def build_json_schema() -> dict[str, Any]:
    import msgspec

    references, definitions = msgspec.json.schema_components(EVENT_CLASSES.values())
    for event_type, event_class in EVENT_CLASSES.items():
        definition = definitions[event_class.__name__]
        properties = definition["properties"]
        for name in ("endpoint", "raw", "edge"):  # added by the decoder
            properties.pop(name, None)
        definition["required"] = [name for name in definition["required"] if name in properties]
        suffix = {SpeechEvent: r"\.(start|end)$", LevelEvent: "$", StatusEvent: "$"}.get(event_class, r"\.")
        properties["type"]["const"], properties["topic"]["pattern"] = event_type, f"^{event_type}{suffix}"
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A dactd event, version {WIRE_VERSION}",
        "description": f"{EventHeader.__doc__} Subscribers ignore unknown topics, fields and values.",
        "type": "object",
        "required": ["v", "type"],
        "properties": {
            "v": {"const": WIRE_VERSION},
            "type": {"enum": list(EVENT_CLASSES)},
            "file": {"type": "string", "description": "Only in acts from `dactd label`: the input path as given."},
            "line": {"type": "integer", "minimum": 1, "description": "Only in acts of typed text."},
        },
        "oneOf": references,
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(build_json_schema(), indent=2))
