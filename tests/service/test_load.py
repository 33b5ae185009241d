"""A recognizer that fails, lags or hangs, and the resulting systemd notifications."""

import re
import socket
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest

from dactd.audio.pcm import to_pcm
from dactd.events import DialogueAct, SpeechBoundary
from dactd.service import worker
from dactd.service.stream import AudioStream
from tests.harness import fault_injection
from tests.harness.audio_fixtures import load_clip, make_conversation
from tests.harness.schema_assertions import assert_matches_schema
from tests.harness.service import TIMEOUT_SECONDS, parse_json_lines, wait_until
from tests.harness.sound_server import SoundServer

DELAYED_SIGNAL_SCRIPT = """
import signal, sys, threading, time
from dactd.service.server import Service, ShutdownFlag
from dactd.service.publisher import EventPublisher

shutdown = ShutdownFlag()
signal.signal(signal.SIGALRM, lambda *_: (time.sleep(0.3), shutdown.set()))
with EventPublisher(sys.argv[1]) as publisher:
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    Service(publisher, shutdown).run(None, [threading.Event().wait])
"""


class SystemdStub:
    def __init__(self, sandbox):
        self.path, self._messages = sandbox.create_path(), []
        self._socket = sandbox.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._socket.bind(str(self.path))
        self._socket.settimeout(TIMEOUT_SECONDS)
        threading.Thread(target=self._receive_messages, daemon=True).start()

    def _receive_messages(self):
        with suppress(OSError):
            while True:
                self._messages.append(self._socket.recv(100).decode())

    @property
    def messages(self):
        return self._messages[:]

    @property
    def watchdog_count(self):
        return self.messages.count("WATCHDOG=1")


@pytest.fixture
def systemd(sandbox):
    return SystemdStub(sandbox)


@pytest.fixture
def server(sandbox):
    server = SoundServer(sandbox)
    server.add_microphone("desk")
    return server


@pytest.fixture
def service(sandbox, server, systemd):
    service = sandbox.start_service(
        *("--input", "desk=desk.monitor", "--input", "pipe=-"),
        program=fault_injection.FAULTY_DACTD,
        env={"FAULT_DIRECTORY": sandbox.directory, "NOTIFY_SOCKET": systemd.path},
        topics=["act.", "rejected.", "speech.", "status"],
    )
    service.wait_for_event(stream="desk", state="listening")
    return service


def run_faulty_service(sandbox, *acts):
    (path := sandbox.create_path()).write_bytes(to_pcm(make_conversation(*acts)))
    with path.open() as audio:
        return sandbox.run_process(
            *("--input", "-", "--print", "--bind", sandbox.create_endpoint()),
            program=fault_injection.FAULTY_DACTD,
            env={"FAULT_DIRECTORY": sandbox.directory},
            stdin=audio,
        )


def test_a_signal_that_is_handled_late_still_stops_an_idle_service(sandbox):
    process = sandbox.start_process("-c", DELAYED_SIGNAL_SCRIPT, sandbox.create_endpoint(), program=[sys.executable])
    assert process.wait(TIMEOUT_SECONDS) == 0


def test_repeated_errors_fail_the_service_after_their_rejections_are_printed(sandbox):
    (sandbox.directory / "fail_always").touch()
    result = run_faulty_service(sandbox, *["order"] * 5)
    assert_matches_schema(events := parse_json_lines(result.stdout))
    assert [event["topic"] for event in events].count("rejected.error") == worker.MAX_CONSECUTIVE_ERRORS
    assert (result.returncode, events[-1]["state"]) == (1, "stopping")
    assert "consecutive sentences failed" in result.stderr.splitlines()[-1]
    assert fault_injection.SECRET not in result.stderr


def test_a_backlogged_stream_emits_acts_and_no_partials(labeller):
    payloads = []
    stream = AudioStream(
        "late",
        labeller.settings,
        payloads.append,
        is_subscribed=lambda event_type: event_type == "partial",
    )
    stream.push_samples(make_conversation("order"))
    stream.close()
    stream.worker.run(labeller.components)
    assert list(map(type, payloads)) == [SpeechBoundary, DialogueAct, SpeechBoundary]


def test_an_exception_rejects_one_sentence_and_is_logged_without_its_message(sandbox):
    (sandbox.directory / "fail").touch()
    result = run_faulty_service(sandbox, "other_question", "order")
    topics = [event["topic"] for event in parse_json_lines(result.stdout) if event["type"] in ("act", "rejected")]
    assert (result.returncode, topics[0], topics[-1]) == (0, "rejected.error", "act.order")
    assert result.stderr.count("Skipped a sentence: ValueError") == 1
    assert fault_injection.SECRET not in result.stderr and "Traceback" not in result.stderr


def test_a_hang_stops_watchdog_pings_and_drops_microphone_audio_but_not_stdin(service, server, systemd, sandbox):
    mark, expected_acts = service.get_event_count(), ["statement", "other_question", "order"]
    (hang := sandbox.directory / "hang").touch()
    writer = threading.Thread(target=service.write_audio, args=[make_conversation(*expected_acts)], daemon=True)
    writer.start()
    player = server.play_audio("desk", np.tile(load_clip("order"), 60))
    wait_until(lambda: service.wait_for_next_event(stream="desk", type="status")["lost_seconds"] > 0)

    watchdog_count = systemd.watchdog_count
    first, _, last = service.wait_for_event(service.get_event_count(), 3, stream="desk", type="status")
    assert systemd.watchdog_count == watchdog_count
    assert last["lost_seconds"] > first["lost_seconds"]
    assert writer.is_alive(), "standard input must get backpressure"

    player.kill()
    hang.unlink()
    assert [act["act"] for act in service.wait_for_event(mark, 3, stream="pipe", type="act")] == expected_acts
    assert service.wait_for_next_event(stream="pipe", type="status")["lost_seconds"] == 0
    wait_until(lambda: systemd.watchdog_count > watchdog_count)
    assert_matches_schema(service.events[:])


def test_other_streams_continue_after_eof_on_stdin(service, server):
    service.process.stdin.close()
    assert "ended" in service.wait_for_event(stream="pipe", state="no_input")["reason"]
    mark = service.get_event_count()
    server.play_audio("desk", make_conversation("other_question", pause=0.7))
    assert service.wait_for_event(mark, stream="desk", act="other_question")["text"]


def test_sigterm_stops_a_hung_service_and_systemd_is_notified_of_each_phase(service, systemd, server, sandbox):
    wait_until(lambda: systemd.watchdog_count >= 2)
    (sandbox.directory / "hang").touch()
    mark = service.get_event_count()
    server.play_audio("desk", load_clip("order"))
    service.wait_for_event(mark, topic="speech.start")
    assert service.stop_process() == 0
    service.wait_for_event(count=2, state="stopping")
    wait_until(lambda: "STOPPING=1" in systemd.messages)
    pattern = r"(EXTEND_TIMEOUT_USEC=30000000 )+READY=1( WATCHDOG=1){2,} STOPPING=1( WATCHDOG=1)*"
    assert re.fullmatch(pattern, " ".join(systemd.messages))
