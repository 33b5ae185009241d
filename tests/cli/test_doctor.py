"""`doctor` on a working and on a misconfigured machine."""

import socket

import numpy as np
import pytest

from dactd.audio.pcm import SAMPLE_RATE
from dactd.service import diagnostics
from tests.harness.audio_fixtures import load_clip
from tests.harness.fault_injection import build_patched_program
from tests.harness.service import parse_json_lines
from tests.harness.sound_server import SoundServer


def parse_checks(result):
    return {record["check"]: record for record in parse_json_lines(result.stdout)}


def run_without_models(sandbox, *arguments, run=None):
    options = "--offline", "--recognizer-dir", sandbox.directory, "--bind", sandbox.create_endpoint()
    return (run or sandbox.run_process)("doctor", *options, *arguments)


def test_all_checks_pass_on_a_working_machine(sandbox):
    server = SoundServer(sandbox)
    server.add_microphone("desk")
    server.set_default_source("desk.microphone")
    server.play_audio("desk", np.tile(load_clip("statement"), 30))
    program = build_patched_program({"dactd.service.diagnostics.MAX_RECOGNITION_SECONDS": 3600})
    result = sandbox.run_process("doctor", "--bind", sandbox.create_endpoint(), program=program)
    checks = parse_checks(result)
    assert list(checks) == ["device", "level", "models", "speed", "socket"]
    assert "desk.microphone" in checks["device"]["finding"] and " ms" in checks["speed"]["finding"]
    assert all(check["ok"] for check in checks.values()) and result.returncode == 0


def test_the_speed_check_fails_above_the_time_limit(labeller, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_RECOGNITION_SECONDS", 0)
    checks = diagnostics.ModelChecks(lambda: labeller.components)
    checks.check_models()
    result = diagnostics.run_check("speed", checks.check_speed)
    assert not result.passed and "3 s of speech takes" in result.message and "Vosk" in result.message


def test_every_failed_check_is_listed_with_a_hint(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        used_endpoint = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        result = run_without_models(sandbox, "--input", "absent", "--bind", used_endpoint, run=sandbox.run_on_terminal)
    hints = "dactd devices", "'device' failed", "Put tokenizer.json", "'models' failed", "--bind"
    assert result.returncode == 1
    for line, hint in zip(result.stdout.splitlines(), hints, strict=True):
        assert line.startswith("FAIL") and hint in line


@pytest.mark.parametrize(("gain", "hint"), [(0, "Unmute it"), (0.0002, "raise the gain"), (5, "Lower the gain")])
def test_a_level_out_of_range_is_detected_on_the_selected_channel(sandbox, gain, hint):
    server = SoundServer(sandbox)
    server.add_microphone("desk", room_noise=False)
    tone = np.sin(np.arange(100 * SAMPLE_RATE) / 10)
    server.play_audio("desk", np.stack([0.1 * tone, gain * tone], axis=1))
    checks = parse_checks(run_without_models(sandbox, "--input", "desk.microphone#2"))
    assert checks["device"]["ok"] and not checks["level"]["ok"]
    assert hint in checks["level"]["finding"]


def test_a_monitor_as_the_default_and_a_missing_channel_fail(sandbox):
    SoundServer(sandbox).add_sink("speakers")
    result = run_without_models(sandbox, "--input", "first=default", "--input", "second=speakers.monitor#3")
    first, second = (record for record in parse_json_lines(result.stdout) if record["check"] == "device")
    assert not first["ok"] and "loudspeakers" in first["finding"]
    assert not second["ok"] and "no channel 3" in second["finding"]


def test_the_json_output_has_fixed_keys_and_check_names_and_skips_stdin(sandbox):
    endpoint = sandbox.create_endpoint()
    result = run_without_models(
        sandbox, "--input=desk=first", "--input=pipe=-", "--input=door=second", "--bind", endpoint
    )
    records = parse_json_lines(result.stdout)
    assert {tuple(record) for record in records} == {("check", "ok", "finding")}
    assert [record["check"] for record in records] == ["device", "level"] * 2 + ["models", "speed", "socket"]
    assert [record["ok"] for record in records] == [False] * 6 + [True]
    assert "'first'" in records[0]["finding"] and "'second'" in records[2]["finding"]
    assert records[-1]["finding"] == f"{endpoint} is free"


def test_the_socket_check_passes_with_a_running_service(sandbox):
    service = sandbox.start_service("--input", "-")
    service.wait_for_event(type="status")
    check = parse_checks(run_without_models(sandbox, "--input", "-", "--bind", service.endpoint))["socket"]
    assert check["ok"] and "dactd status" in check["finding"]
