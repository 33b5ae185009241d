"""Prints events: formatted text on a terminal, and JSON lines otherwise."""

import os
import shutil
import sys
from collections.abc import Iterator

from dactd.events import DEFAULT_STREAM, Event, encode_event

COLOURS = {"statement": 32, "order": 31, "yes_no_question": 36, "other_question": 35}
DIM, RESET, CLEAR_LINE = "\x1b[2m", "\x1b[0m", "\r\x1b[K"
METER_WIDTH, METER_FLOOR_DBFS = 24, -60


def escape_unprintable(text: object) -> str:
    """Replace control characters with spaces, so that `text` cannot inject terminal escape codes."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def print_record(record: Event, readable: str) -> None:
    """Print `readable` to a terminal, and `record` as a JSON line otherwise."""
    line = (
        escape_unprintable(readable).encode(sys.stdout.encoding, "replace")
        if sys.stdout.isatty()
        else encode_event(record)
    )
    _write_stdout(line + b"\n")


def _write_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class EventPrinter:
    def __init__(self, input_errors_are_logged: bool = False) -> None:
        self._input_errors_are_logged = input_errors_are_logged
        self.on_terminal = sys.stdout.isatty()
        self._no_color = bool(os.environ.get("NO_COLOR"))
        self._states: dict[str, tuple[str, str]] = {}
        self._file: str | None = None
        self._levels: dict[str, float] = {}
        self._partial = self._status_line = ""

    def print_event(self, event: Event) -> None:
        _write_stdout(self.render_event(event))

    def render_event(self, event: Event) -> bytes:
        if not self.on_terminal:
            return encode_event(event) + b"\n"
        lines = "".join(f"{line}\n" for line in self._format_lines(event))
        previous_status_line, self._status_line = self._status_line, self._format_status_line()
        if not (lines or previous_status_line or self._status_line):
            return b""  # do not clear the line, which may contain a progress bar
        return f"{CLEAR_LINE}{lines}{self._apply_style(DIM, self._status_line)}".encode(sys.stdout.encoding, "replace")

    def _format_status_line(self) -> str:
        """Return a level meter per stream and the tail of the latest partial, truncated to the terminal width."""
        width, meters = shutil.get_terminal_size().columns - 1, ""
        for stream, dbfs in self._levels.items():
            cell_count = max(METER_WIDTH // len(self._levels), 1)
            filled_count = round(cell_count * min(max(1 - dbfs / METER_FLOOR_DBFS, 0), 1))
            meters += f"{stream}|{'#' * filled_count:{cell_count}}| "
        return (meters + self._partial[-max(width - len(meters), 1) :])[:width]

    def close(self) -> None:
        """Clear the status line."""
        if self.on_terminal:
            print(CLEAR_LINE, end="", flush=True)

    def _apply_style(self, style: str, text: str) -> str:
        return text if self._no_color or not text else f"{style}{text}{RESET}"

    def _format_lines(self, event: Event) -> Iterator[str]:
        stream = "" if event["stream"] == DEFAULT_STREAM else f"[{escape_unprintable(event['stream'])}] "
        match event["type"]:
            case "level":
                self._levels[stream] = event["dbfs"]
            case "partial":
                self._partial = escape_unprintable(f"{event['text']} ({event['act']})")
            case "speech":
                self._partial = ""
            case "status" if self._states.get(stream) != (state := (event["state"], event["reason"])):
                self._states[stream], self._partial = state, ""
                self._levels.pop(stream, None)
                state_parts = state[:1] if self._input_errors_are_logged and state[0] == "no_input" else state
                yield self._apply_style(DIM, stream + escape_unprintable(": ".join(filter(None, state_parts))))
            case "rejected":
                self._partial = ""
                summary = f"rejected: {escape_unprintable(event['reason'])}, {event['end'] - event['start']:.1f} s"
                yield self._apply_style(DIM, f"{event['start']:7.1f} s  {stream}{summary}")
            case "act":
                self._partial = ""
                if "line" not in event and event.get("file", self._file) != self._file:
                    self._file = event["file"]
                    yield self._apply_style(DIM, escape_unprintable(self._file))
                position = f"{escape_unprintable(event['line']):>4}" if "line" in event else f"{event['start']:7.1f} s"
                act = self._apply_style(
                    f"\x1b[1;{COLOURS.get(event['act'], 39)}m", f"{escape_unprintable(event['act']):15}"
                )
                detail = self._apply_style(DIM, f"{event['confidence']:4.0%} {escape_unprintable(event['function']):9}")
                yield f"{self._apply_style(DIM, position)}  {act} {detail} {stream}{escape_unprintable(event['text'])}"
