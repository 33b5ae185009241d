"""The result for one input file, and its conversion to events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dactd.batch.input_files import InputFile
from dactd.errors import DactdError
from dactd.events import DialogueAct, Event, EventSequencer, create_run_id
from dactd.formats.export import Transcript

StreamAct = tuple[str, DialogueAct]


@dataclass
class FileResult:
    """`acts` is ordered by start time. It may be lazy: `seconds` and `error` are final once it is exhausted."""

    input_file: InputFile
    streams: tuple[str, ...] = ()
    acts: Iterable[StreamAct] = ()
    seconds: float = 0.0
    error: str = ""
    warnings: list[str] = field(default_factory=list)  # from a Dask worker's log

    def to_events(self, run_id: str, sequencers: dict[str, EventSequencer]) -> Iterator[Event]:
        """The files of one run share `sequencers`, keyed by stream. Raises `error` after the last event."""
        for stream, act in self.acts:
            sequencer = sequencers.setdefault(stream, EventSequencer(run_id, stream))
            yield sequencer.create_event(act) | {"file": self.input_file.name}
        if self.error:
            raise DactdError(self.error)

    def to_transcript(self) -> Transcript:
        """The file as a separate run."""
        events = list(self.to_events(create_run_id(), {}))
        return Transcript(self.input_file.path, self.seconds, self.streams, events)
