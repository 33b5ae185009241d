"""Event logs, which start a publishing process without the cost of loading the recognizer."""

from dactd.events import DialogueAct, EventSequencer, SpeechBoundary, StreamStatus, create_run_id, encode_event
from dactd.labels import ACTS


def make_dialogue_events(sentences=2, text="Příští vlak už odjel.", gap=0.0):
    """`gap` is the time in seconds between two events."""
    sequencer, payloads = EventSequencer(create_run_id()), [StreamStatus("listening", "", 0.0, "0.1.0", "fused")]
    probabilities = {act: float(act == "statement") for act in ACTS}
    for start in range(0, 2 * sentences, 2):
        act = DialogueAct("statement", "inform", 1.0, probabilities, text, start, start + 1, [])
        payloads += [SpeechBoundary("start", start), act, SpeechBoundary("end", start + 1)]
    return [sequencer.create_event(payload) | {"time": 1.8e9 + gap * index} for index, payload in enumerate(payloads)]


def write_log(path, events):
    path.write_bytes(b"".join(encode_event(event) + b"\n" for event in events))
    return path
