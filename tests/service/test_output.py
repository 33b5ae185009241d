"""Standard output on a terminal, and when it is closed, full or stalled."""

import fcntl
import os
import pty
import re
import signal
from pathlib import Path
from unittest.mock import Mock

import pytest

from dactd.audio.pcm import SAMPLE_RATE
from dactd.cli import queued_printer
from dactd.cli.output import CLEAR_LINE, COLOURS
from tests.harness.audio_fixtures import make_conversation
from tests.harness.event_log_fixtures import make_dialogue_events, write_log
from tests.harness.fault_injection import build_patched_program
from tests.harness.schema_assertions import assert_matches_schema
from tests.harness.service import DACTD, TIMEOUT_SECONDS, Terminal, get_error_line, parse_json_lines, wait_until

ANSI_STYLE = re.compile(r"\x1b\[[\d;]*m")


def open_full_pipe(sandbox):
    """Return both ends, and the size of the filler in it."""
    reader, writer = (
        sandbox.enter_context(os.fdopen(end, mode, 0)) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)
    )
    return reader, writer, writer.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))


def test_a_terminal_shows_a_meter_and_coloured_acts_and_sigint_clears_it(sandbox):
    terminal = Terminal(columns=60)
    service = sandbox.start_service("--input", "-", stdout=terminal.device)
    service.wait_for_event(state="listening")
    service.write_audio(make_conversation("other_question"))
    text = service.wait_for_event(type="act")["text"]
    service.wait_for_next_event(type="status")
    assert service.stop_process(signal.SIGINT) == 0
    screen = terminal.read_output()
    assert re.search(rf"\x1b\[1;{COLOURS['other_question']}mother_question.*{re.escape(text)}\r\n", screen)
    live_lines = [ANSI_STYLE.sub("", part).rpartition("\n")[2] for part in screen.split(CLEAR_LINE)]
    assert any(re.match(r"\|#{5,} *\|", line) for line in live_lines)
    assert max(map(len, live_lines)) < 60
    assert live_lines[-1] == "" and screen.count("listening") == 1


def test_a_missing_microphone_is_reported_once_on_a_terminal(sandbox):
    terminal = Terminal()
    service = sandbox.start_service("--input", "absent", stdout=terminal.device, stderr=terminal.device)
    reason = service.wait_for_event(count=2, state="no_input")[0]["reason"]
    assert service.stop_process() == 0
    screen = terminal.read_output()
    assert "no_input" in screen and screen.count(reason) == 1


def test_escape_sequences_in_text_are_not_sent_to_a_terminal(sandbox):
    log = write_log(sandbox.create_path(".jsonl"), make_dialogue_events(text="Ano\x1b[2J\nne"))
    result = sandbox.run_on_terminal(
        "replay", log, "--speed", 0, "--bind", sandbox.create_endpoint(), env={"NO_COLOR": 1}
    )
    assert "Ano [2J ne" in result.stdout
    assert "\x1b" not in result.stdout.replace(CLEAR_LINE, "")


def test_a_blocked_stdout_delays_neither_acts_nor_sigterm(sandbox):
    _, writer, _ = open_full_pipe(sandbox)
    service = sandbox.start_service("--input", "-", "--print", stdout=writer)
    service.wait_for_event(state="listening")
    service.write_audio(make_conversation("order")[SAMPLE_RATE:])
    assert service.wait_for_event(type="act")["act"] == "order"
    assert service.stop_process() == 0
    assert "were not printed" in service.log and "Traceback" not in service.log


def test_the_end_of_stdin_waits_for_a_stalled_reader(sandbox):
    reader, writer, filler_size = open_full_pipe(sandbox)
    # With this timeout, the test fails if stdin is treated as real-time input.
    program = build_patched_program({"dactd.cli.queued_printer.REALTIME_TIMEOUT_SECONDS": 0})
    service = sandbox.start_service("--input", "-", "--print", stdout=writer, program=program)
    writer.close()
    service.wait_for_event(state="listening")
    service.write_audio(make_conversation("order"))
    service.process.stdin.close()
    service.wait_for_event(state="stopping")
    wait_until(lambda: not Path(service.endpoint.removeprefix("ipc://")).exists())
    assert_matches_schema(events := parse_json_lines(reader.readall()[filler_size:]))
    assert [event["act"] for event in events if event["type"] == "act"] == ["order"]
    assert (service.process.wait(TIMEOUT_SECONDS), events[0]["seq"], events[-1]["state"]) == (0, 1, "stopping")


@pytest.mark.parametrize("event_count", [2, 20])
def test_unprinted_events_of_realtime_input_are_reported_as_a_failure(sandbox, monkeypatch, caplog, event_count):
    reader, writer, _ = open_full_pipe(sandbox)
    monkeypatch.setattr(queued_printer, "MAX_QUEUED_EVENTS", 5)
    monkeypatch.setattr(queued_printer, "sys", Mock(stdout=writer))
    printer = queued_printer.QueuedEventPrinter(with_partials=False)
    for event in make_dialogue_events(sentences=10)[:event_count]:
        printer.write_event(event)
    printer.drain_queue(Mock(is_set=True), is_realtime=True)
    assert printer.has_failed
    wait_until(lambda: f"{event_count} event(s) were not printed" in caplog.text)
    reader.close()
    wait_until(lambda: printer.is_closed)


def test_a_terminal_hangup_stops_cleanly(sandbox):
    controller, device = pty.openpty()
    log, endpoint = (
        write_log(sandbox.create_path(".jsonl"), make_dialogue_events(1000, gap=0.1)),
        sandbox.create_endpoint(),
    )
    process = sandbox.start_process(
        "replay", log, "--bind", endpoint, stdout=device, program=["env", "--default-signal=HUP", *DACTD]
    )
    os.close(device)
    assert os.read(controller, 1)
    os.close(controller)
    process.send_signal(signal.SIGHUP)
    assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert not Path(endpoint.removeprefix("ipc://")).exists()


def test_sighup_stays_ignored_under_nohup(sandbox):
    log = write_log(sandbox.create_path(".jsonl"), events := make_dialogue_events(gap=0.2))
    process = sandbox.start_process("replay", log, "--bind", sandbox.create_endpoint(), program=["nohup", *DACTD])
    assert process.stdout.readline()
    process.send_signal(signal.SIGHUP)
    assert (len(process.stdout.readlines()), process.wait()) == (len(events) - 1, 0)


def test_the_service_continues_with_closed_stdout_and_stderr_and_exits_with_1(sandbox):
    reader, writer = os.pipe()
    os.close(reader)
    service = sandbox.start_service("--input", "absent", "--print", stdout=writer, stderr=writer)
    os.close(writer)
    service.wait_for_event(count=3, state="no_input")
    assert service.stop_process() == 1


@pytest.fixture
def replay_arguments(sandbox):
    log = write_log(sandbox.create_path(".jsonl"), make_dialogue_events(sentences=2000))
    return "replay", log, "--speed", 0, "--bind", sandbox.create_endpoint()


def test_replay_exits_silently_on_a_broken_pipe(sandbox, replay_arguments):
    process = sandbox.start_process(*replay_arguments)
    assert process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_replay_waits_for_a_stalled_reader_until_sigterm(sandbox, replay_arguments):
    process = sandbox.start_process(*replay_arguments)
    assert process.stdout.readline()
    process.terminate()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_under_stdout_logs_one_error_line(sandbox, replay_arguments):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in get_error_line(sandbox.run_process(*replay_arguments, stdout=full))


def test_closed_standard_streams_give_no_traceback(sandbox, replay_arguments):
    result = sandbox.run_process(*replay_arguments, program=["sh", "-c", 'exec "$@" <&- >&-', "sh", *DACTD])
    assert (result.returncode, result.stderr) == (0, "")
