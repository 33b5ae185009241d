"""Times each output format on one hour of continuous speech.

Run from the repository root: python -m benchmarks.exports
"""

import os
import time
from pathlib import Path

from dactd.events import DEFAULT_STREAM, DialogueAct, EventSequencer, TimedWord, create_run_id
from dactd.formats.export import SUFFIXES, Transcript, export_transcript
from dactd.labels import ACTS, DEFAULT_FUNCTIONS

TOTAL_SECONDS, SENTENCE_SECONDS, WORD_SECONDS = 3600, 2, 0.3
TEXT = "Kdy pojede první vlak do Prahy?"


def build_transcript() -> Transcript:
    sequencer, events = EventSequencer(create_run_id()), []
    for index, start in enumerate(range(0, TOTAL_SECONDS, SENTENCE_SECONDS)):
        times = [round(start + word_index * WORD_SECONDS, 2) for word_index in range(len(TEXT.split()) + 1)]
        words, name = list(map(TimedWord, TEXT.split(), times, times[1:], strict=False)), ACTS[index % len(ACTS)]
        act = DialogueAct(name, DEFAULT_FUNCTIONS[name], 0.25, dict.fromkeys(ACTS, 0.25), TEXT, start, times[-1], words)
        events.append(sequencer.create_event(act) | {"file": "hour.wav"})
    return Transcript(Path("hour.wav"), TOTAL_SECONDS, (DEFAULT_STREAM,), events)


def main() -> None:
    transcript = build_transcript()
    word_count = sum(len(event["words"]) for event in transcript.events)
    sizes = f"{len(transcript.events)} sentences, {word_count} words"
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; {sizes}")
    for name, suffix in SUFFIXES.items():
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        size = len(export_transcript(transcript, Path(f"hour{suffix}")))  # includes the library's import time
        seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
        print(f"{name:9}{seconds:.2f} s ({cpu_seconds:.2f} s of CPU), {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
