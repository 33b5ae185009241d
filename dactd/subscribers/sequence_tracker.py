"""Detects losses and restarts from the `run`, `seq` and `id` fields of events."""

from collections.abc import Iterator
from dataclasses import dataclass

from dactd.events import ActEvent, EventHeader, LevelEvent, PartialEvent, StatusEvent
from dactd.subscribers.messages import Loss, Restart

MAX_TRACKED_STREAMS = 1024  # (run, stream) pairs


@dataclass(frozen=True)
class _Counters:
    seq: int | None = None  # None until known: events sent before the subscription are not losses
    last_id: int | None = None


def _count_preceding_acts(event: EventHeader) -> int | None:
    if isinstance(event, ActEvent | PartialEvent):
        return event.id - 1
    return event.last_id if isinstance(event, StatusEvent) else None


def _count_missing(received: int | None, sent: int | None) -> int:
    return 0 if received is None or sent is None else max(sent - received, 0)


class SequenceTracker:
    """Tracks one endpoint. It must receive every event, including those that the client filters out."""

    def __init__(self) -> None:
        # Keyed by run too, because a proxy can interleave services that have equal stream names.
        self._counters: dict[tuple[str, str], _Counters] = {}

    def track_event(self, event: EventHeader) -> Iterator[Loss | Restart]:
        previous = self._counters.pop((event.run, event.stream), None)
        if previous is None and any(stream == event.stream for _, stream in self._counters):
            yield Restart(event.endpoint, event.stream, event.run)
            previous = _Counters(0, 0)
        previous = previous or _Counters()
        events_before = event.seq if isinstance(event, LevelEvent) else event.seq - 1
        acts_before = _count_preceding_acts(event)
        lost_events, lost_acts = (
            _count_missing(previous.seq, events_before),
            _count_missing(previous.last_id, acts_before),
        )
        last_id = previous.last_id if acts_before is None else acts_before + isinstance(event, ActEvent)
        self._counters[event.run, event.stream] = _Counters(event.seq, last_id)
        if len(self._counters) > MAX_TRACKED_STREAMS:
            del self._counters[next(iter(self._counters))]
        if lost_events or lost_acts:
            yield Loss(event.endpoint, event.stream, lost_events, lost_acts)
