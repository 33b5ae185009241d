import json
import os
import pty
import select
import signal

import pytest

from dactd.events import AudioLevel, Rejected
from tests.harness.subscribers import TIMEOUT_SECONDS, create_act


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_pipe_receives_json_lines_of_the_selected_streams(dactd, create_publisher, signal_number):
    services = [create_publisher(), create_publisher()]
    listen = dactd("listen", "--connect", services[0].endpoint, "--connect", services[1].endpoint, "--stream", "desk")
    for service in services:
        service.wait_for_subscriber()
        service.send(create_act(), "door")
        service.send(AudioLevel(-20), "desk")
        service.create_event(create_act(), "desk")
        assert service.send(create_act(), "desk") == json.loads(listen.stdout.readline())
    listen.send_signal(signal_number)
    remaining_output, log = listen.communicate(timeout=TIMEOUT_SECONDS)
    assert (remaining_output, log.count("Lost from stream 'desk'"), listen.returncode) == ("", 2, 128 + signal_number)


def test_listen_exits_when_stdout_closes_while_idle(dactd, service):
    listen = dactd("listen", "--connect", service.endpoint, "--levels")
    service.wait_for_subscriber()
    assert service.send(AudioLevel(-20)) == json.loads(listen.stdout.readline())
    listen.stdout.close()
    assert listen.wait(TIMEOUT_SECONDS) == 0
    assert "Traceback" not in listen.stderr.read()


def test_terminal_output_has_a_level_meter_and_no_injected_escape_codes(dactd, service):
    master_fd, slave_fd = pty.openpty()
    with os.fdopen(master_fd, "rb", buffering=0) as terminal, os.fdopen(slave_fd, "wb") as slave:
        dactd("listen", "--connect", service.endpoint, stdout=slave)
        service.wait_for_subscriber()
        service.send(AudioLevel(-20))
        service.send(Rejected("dropout", 0.0, 0.8))
        service.send(create_act("order", "Stůj\x1b[2J konec"))
        screen = b""
        while b"konec" not in screen:
            assert select.select([terminal], [], [], TIMEOUT_SECONDS)[0]
            screen += terminal.read(4096)
    assert b"|####" in screen
    assert b"rejected: dropout, 0.8 s" in screen
    assert b"\x1b[2J" not in screen
