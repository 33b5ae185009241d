"""What a client returns: the typed events, and notices that the client itself generates."""

from dataclasses import dataclass
from typing import Literal

from dactd.events import (
    ActEvent,
    EventHeader,
    LevelEvent,
    PartialEvent,
    RejectedEvent,
    SpeechEvent,
    StatusEvent,
    WireEvent,
)

__all__ = [
    "ActEvent", "Connection", "EventHeader", "LevelEvent", "Loss", "Message", "Notice", "PartialEvent", "RejectedEvent",
    "Restart", "SpeechEvent", "StatusEvent", "WireEvent",
]  # fmt: skip


@dataclass(frozen=True)
class Loss:
    """Counts of events that were sent but not received."""

    endpoint: str
    stream: str
    events: int
    acts: int  # detected only at the next act, partial or status, so possibly in a separate notice

    def __str__(self) -> str:
        counts = ((self.events, "event"), (self.acts, "act"))
        summary = ", ".join(f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count)
        return f"Lost from stream {self.stream!r} at {self.endpoint}: {summary}."


@dataclass(frozen=True)
class Restart:
    """A stream belongs to a new run of the service, so its ids and times are reset."""

    endpoint: str
    stream: str
    run: str

    def __str__(self) -> str:
        return f"Stream {self.stream!r} at {self.endpoint} has restarted."


@dataclass(frozen=True)
class Connection:
    """A state change of the connection to one service. The client reconnects automatically."""

    endpoint: str
    state: Literal["connected", "disconnected", "refused"]

    def __str__(self) -> str:
        return {
            "connected": f"Connected to {self.endpoint}.",
            "disconnected": f"No service answers at {self.endpoint}. Retrying; start the service with 'dactd'.",
            "refused": f"{self.endpoint} refused the connection. "
            "Check --key and --server-key, and the service's --allow, --allow-user and --allow-group.",
        }[self.state]


Notice = Loss | Restart | Connection
Message = WireEvent | Notice
