"""Microphone inputs, hot-plugging and capture failures, with real speech through a sound server or ALSA."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soxr

from dactd.audio.pcm import SAMPLE_RATE
from dactd.labels import ACTS
from tests.harness.audio_fixtures import load_clip, make_conversation
from tests.harness.schema_assertions import assert_matches_schema
from tests.harness.service import parse_json_lines, wait_until
from tests.harness.sound_server import PipeWireServer, SoundServer

# Like a raw sound card, this device supports only 48 kHz: its rate converter is missing. It records a stereo file.
# PortAudio 19.6 aborts unless there is also a default.
RAW_CARD_CONFIGURATION = """
pcm.default { type pulse }
pcm.rawcard {
    type plug
    rate_converter "missing"
    slave {
        rate 48000; channels 2; format FLOAT_LE
        pcm { type file; infile "%s"; file "/dev/null"; slave.pcm { type null } }
    }
}
"""
INPUTS = {"desk": "desk.microphone", "left": "pair.microphone#1", "right": "pair.microphone#2"}
INPUT_OPTIONS = [f"--input={stream}={device}" for stream, device in INPUTS.items()]


@pytest.fixture(scope="module")
def server(shared_sandbox):
    server = SoundServer(shared_sandbox)
    server.add_microphone("pair")
    server.add_microphone("desk")
    return server


@pytest.fixture(scope="module")
def shared_service(shared_sandbox, server):
    service = shared_sandbox.start_service(*INPUT_OPTIONS)
    yield service
    assert_matches_schema(service.events[:])


@pytest.fixture
def service(shared_service):
    """The shared service, once all its streams are idle. A test must restore the devices that it changes."""
    wait_until(lambda: all(is_idle(shared_service, stream) for stream in INPUTS))
    return shared_service


def is_idle(service, stream):
    states = [status["state"] for status in service.find_events(type="status", stream=stream)]
    return states[-1:] == ["listening"] and len(service.find_events(type="speech", stream=stream)) % 2 == 0


def play_and_wait_for_act(service, server, sink, stream, act="other_question"):
    mark = service.get_event_count()
    # Speech right after a dropout would be rejected as a fragment.
    server.play_audio(sink, np.pad(load_clip(act), (SAMPLE_RATE, 0)))
    return service.wait_for_event(mark, stream=stream, topic=f"act.{act}")["text"]


def find_capture_pids(service):
    threads = Path(f"/proc/{service.process.pid}/task").iterdir()
    pids = [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]
    return {Path(f"/proc/{pid}/cmdline").read_text().split("\0")[4]: pid for pid in pids}


def is_running(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_text())
    return False


def test_a_missing_microphone_is_logged_once_and_retried_and_sigterm_stops_all_captures(sandbox):
    server = SoundServer(sandbox)
    server.add_microphone("pair")
    service = sandbox.start_service(*INPUT_OPTIONS)
    reason = service.wait_for_event(count=3, stream="desk", state="no_input")[0]["reason"]
    assert "desk.microphone" in reason and "dactd devices" in reason
    assert service.run_command("status").returncode == 1
    server.add_microphone("desk")
    wait_until(lambda: all(is_idle(service, stream) for stream in INPUTS))
    assert service.log.count(reason) == 1
    assert service.run_command("status").returncode == 0

    pids = find_capture_pids(service).values()
    assert service.stop_process() == 0
    service.wait_for_event(count=len(INPUTS), state="stopping")
    assert_matches_schema(service.events)
    wait_until(lambda: not any(map(is_running, pids)))


def test_microphone_speech_is_published_with_its_acts(service, server):
    mark = service.get_event_count()
    server.play_audio("desk", make_conversation(*ACTS, pause=1.3))
    assert [act["act"] for act in service.wait_for_event(mark, 4, type="act")] == list(ACTS)
    assert {event["stream"] for event in service.find_events(mark) if "text" in event} == {"desk"}
    levels = [level["dbfs"] for level in service.find_events(mark, type="level", stream="desk")]
    assert min(levels) < -50 and max(levels) > -30


def test_two_channels_are_two_streams(service, server):
    clips = load_clip("order"), load_clip("other_question")
    length, mark = max(map(len, clips)), service.get_event_count()
    server.play_audio("pair", np.stack([np.pad(clip, (0, length - len(clip))) for clip in clips], axis=1))
    assert service.wait_for_event(mark, stream="left", type="act")["act"] == "order"
    assert service.wait_for_event(mark, stream="right", type="act")["act"] == "other_question"


def test_one_stream_is_muted_while_the_others_listen(service, server):
    (status,) = parse_json_lines(service.run_command("mute", "--for", 600, "--stream", "left").stdout)
    assert (status["stream"], status["state"]) == ("left", "muted")
    mark = service.get_event_count()
    assert play_and_wait_for_act(service, server, "pair", "right")
    service.wait_for_next_event(stream="left", state="muted")
    assert not service.find_events(mark, stream="left", type="speech")
    assert service.run_command("unmute").returncode == 0


def test_a_microphone_unplugged_in_mid_sentence_has_no_fallback_device(service, server):
    mark = service.get_event_count()
    server.play_audio("desk", np.tile(load_clip("statement"), 3))
    service.wait_for_event(mark, stream="desk", topic="speech.start")
    server.remove_microphone("desk")
    service.wait_for_event(mark, stream="desk", state="no_input")
    wait_until(lambda: service.find_events(mark, stream="desk", type="speech")[-1]["topic"] == "speech.end")
    service.wait_for_next_event(stream="desk", state="no_input")
    mark = service.get_event_count()
    assert play_and_wait_for_act(service, server, "pair", "left")
    assert {event.get("state") for event in service.find_events(mark, stream="desk")} == {"no_input"}
    server.add_microphone("desk")
    service.wait_for_next_event(stream="desk", state="listening")
    assert play_and_wait_for_act(service, server, "desk", "desk")


def test_a_hung_capture_process_is_restarted(service):
    mark, hung_pid = service.get_event_count(), find_capture_pids(service)["desk.microphone"]
    os.kill(hung_pid, signal.SIGSTOP)
    assert "stopped sending" in service.wait_for_event(mark, stream="desk", state="no_input")["reason"]
    service.wait_for_next_event(stream="desk", state="listening")
    assert not is_running(hung_pid)
    assert not service.find_events(mark, stream="left", state="no_input")


def test_a_suspended_device_is_no_input(service, server):
    server.run_pactl("suspend-sink", "desk", "1")
    service.wait_for_next_event(stream="desk", state="no_input")
    server.run_pactl("suspend-sink", "desk", "0")
    service.wait_for_next_event(stream="desk", state="listening")


def test_digital_silence_is_no_input_until_a_nonzero_sample(service, server):
    server.run_pactl("set-source-mute", "desk.microphone", "1")
    assert "only zeros" in service.wait_for_next_event(stream="desk", state="no_input")["reason"]
    server.run_pactl("set-source-mute", "desk.microphone", "0")
    assert play_and_wait_for_act(service, server, "desk", "desk")


def test_the_service_reconnects_after_a_sound_server_restart(service, server):
    server.kill()
    wait_until(lambda: "not running" in service.wait_for_next_event(stream="left", state="no_input")["reason"])
    server.start()
    for name in ("pair", "desk"):
        server.add_microphone(name)
    service.wait_for_next_event(stream="desk", state="listening")
    assert play_and_wait_for_act(service, server, "desk", "desk")


def test_devices_lists_the_sources(shared_sandbox, server):
    devices = {device["name"]: device for device in parse_json_lines(shared_sandbox.run_process("devices").stdout)}
    assert devices["pair.microphone"]["channels"] == 2
    assert devices[server.run_pactl("get-default-source").strip()]["default"]
    assert "pair.microphone  (Remapped" in shared_sandbox.run_on_terminal("devices").stdout


def test_the_default_input_refuses_a_monitor_and_stays_pinned_to_one_source(sandbox):
    server = PipeWireServer(sandbox)
    server.add_sink("speakers")
    wait_until(lambda: server.run_pactl("get-default-source").strip() == "speakers.monitor")
    service = sandbox.start_service()
    assert "loudspeakers" in service.wait_for_event(state="no_input")["reason"]

    server.add_microphone("usb")
    server.set_default_source("usb.microphone")
    service.wait_for_next_event(state="listening")
    assert play_and_wait_for_act(service, server, "usb", "default")

    server.add_microphone("other")
    server.set_default_source("other.microphone")
    server.remove_microphone("usb")
    wait_until(
        lambda: "'usb.microphone': the sound server does not" in service.wait_for_next_event(state="no_input")["reason"]
    )


@pytest.mark.parametrize(
    ("device", "layout"),
    [("default", "front-left,front-center,front-right,rear-center"), ("rack.microphone", "aux0,aux1")],
)
def test_channels_stay_separate_in_any_layout_and_a_missing_channel_affects_only_its_stream(sandbox, device, layout):
    server, channel_count = SoundServer(sandbox), layout.count(",") + 1
    server.add_microphone("rack", f"channel_map={layout}", channels=channel_count, room_noise=False)
    server.set_default_source("rack.microphone")
    service = sandbox.start_service(
        *(f"--input={channel}={device}#{channel}" for channel in range(1, channel_count + 2))
    )
    assert (
        f"no channel {channel_count + 1}"
        in service.wait_for_event(stream=str(channel_count + 1), state="no_input")["reason"]
    )
    service.wait_for_event(count=channel_count, state="listening")
    speech = make_conversation("order")
    server.play_audio("rack", np.outer(speech, np.eye(channel_count)[1]), f"--channel-map={layout}")
    assert service.wait_for_event(stream="2", type="act")["act"] == "order"
    assert {event["stream"] for event in service.find_events(type="speech")} == {"2"}
    server.remove_microphone("rack")
    service.wait_for_next_event(stream="2", state="no_input")


def test_a_card_that_has_only_48_khz_stereo_is_resampled(sandbox):
    speech = soxr.resample(make_conversation("order"), SAMPLE_RATE, 48000)
    (recording_path := sandbox.create_path()).write_bytes(np.stack([0 * speech, speech], axis=1).tobytes())
    (sandbox.directory / "alsa.conf").write_text(RAW_CARD_CONFIGURATION % recording_path)
    service = sandbox.start_service("--input", "rawc", topics=["act."])
    act = service.wait_for_event()
    assert act["act"] == "order" and act["start"] == pytest.approx(1.5, abs=0.3)
