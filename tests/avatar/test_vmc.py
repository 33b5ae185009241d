import math
import signal

import pytest

from dactd.avatar.animation import FaceAnimator
from dactd.avatar.expression_mapper import ExpressionCommand
from dactd.events import AudioLevel
from tests.harness.subscribers import TIMEOUT_SECONDS, create_act


def is_neutral(frame):
    return not any(frame.values())


@pytest.fixture
def start_vmc(dactd, service, renderer, tmp_path):
    def start_process(*options, overrides=""):
        (path := tmp_path / "expressions.toml").write_text(overrides)
        process = dactd("vmc", "--connect", service.endpoint, "--port", renderer.port, "--expressions", path, *options)
        service.wait_for_subscriber()
        renderer.receive_frames_until(is_neutral)
        return process

    return start_process


def test_an_expression_eases_in_and_returns_to_neutral(start_vmc, service, renderer):
    start_vmc(overrides="motion.hold_seconds = 1")
    service.send(create_act("yes_no_question"))
    frames = renderer.receive_frames_until(
        lambda frame: frame["BrowOuterUpLeft"] > 0.9
    ) + renderer.receive_frames_until(is_neutral)
    brow_values = [frame["BrowOuterUpLeft"] for frame in frames]
    peak_index = brow_values.index(max(brow_values))
    assert brow_values[:peak_index] == sorted(brow_values[:peak_index])
    assert brow_values[peak_index:] == sorted(brow_values[peak_index:], reverse=True)
    assert any(0 < value < 0.9 for value in brow_values)
    assert not any(frame["Angry"] for frame in frames)

    service.send(AudioLevel(-10))
    renderer.receive_frames_until(lambda frame: frame["A"] > 0)
    renderer.receive_frames_until(is_neutral)
    assert set(renderer.message_signatures) == {
        ("/VMC/Ext/OK", int),
        ("/VMC/Ext/T", float),
        ("/VMC/Ext/Blend/Val", str, float),
        ("/VMC/Ext/Blend/Apply",),
    }


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_sends_a_neutral_frame_before_exit(start_vmc, service, renderer, signal_number):
    process = start_vmc("--vrm1", overrides="motion.hold_seconds = 600\nvrm1.lips_press = { 'Přísná' = 1 }")
    service.send(create_act("order"))
    assert renderer.receive_frames_until(lambda frame: frame["Přísná"] > 0.5)[-1]["angry"] > 0
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate(timeout=TIMEOUT_SECONDS)[1]
    renderer.receive_frames_until(is_neutral)


def test_a_statement_rotates_the_head_bone_about_the_x_axis(start_vmc, service, renderer):
    start_vmc("--move-head", overrides="motion.gesture_seconds = 4")
    service.send(create_act())
    renderer.receive_frames_until(lambda _: renderer.head_poses[-1][4] > 0.03)
    name, *position, x, y, z, w = renderer.head_poses[-1]
    assert (name, y, z) == ("Head", 0, 0)
    assert position == pytest.approx([0, 0.08, 0])
    assert math.hypot(x, w) == pytest.approx(1)


def test_hesitation_is_visible_without_the_look_presets(start_vmc, service, renderer):
    start_vmc("--move-head", overrides="motion.hold_seconds = 600\nvrm0.look_away = {}")
    service.send(create_act(function="hesitate"))
    assert renderer.receive_frames_until(lambda frame: frame["Sorrow"] > 0.5)[-1]["U"] > 0.25
    *_, rotation_z, _ = renderer.head_poses[-1]
    assert math.degrees(2 * math.asin(rotation_z)) > 4


def test_easing_does_not_depend_on_the_frame_rate():
    def compute_smile(frame_count):
        animator = FaceAnimator(0)
        animator.apply_command(
            ExpressionCommand({"smile": 1}, {}, ease_seconds=0.25, hold_seconds=2, gesture_seconds=1), 0
        )
        return [animator.compute_frame(0.25 * (index + 1) / frame_count)["smile"] for index in range(frame_count)][-1]

    assert [compute_smile(2), compute_smile(50)] == pytest.approx([0.95, 0.95], abs=0.001)
