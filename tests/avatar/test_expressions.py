from dataclasses import asdict

import pytest

from dactd.avatar.expression_mapper import ExpressionMapper, MouthCommand
from dactd.avatar.expressions import CONTROLS, FACE_CONTROLS, load_expressions
from dactd.errors import DactdError
from dactd.events import (
    AudioLevel,
    EventSequencer,
    PartialDialogueAct,
    Rejected,
    SpeechBoundary,
    decode_event,
    to_frames,
)
from dactd.labels import ACTS, FUNCTIONS
from dactd.utils.filesystem import get_asset_path
from tests.harness.subscribers import create_act


def create_message(payload, stream="default"):
    return decode_event(to_frames(EventSequencer("run", stream).create_event(payload)), "ipc://test")


def test_the_shipped_file_is_complete_and_valid():
    shipped = load_expressions()
    assert (set(shipped.act), set(shipped.function)) == (set(ACTS), set(FUNCTIONS))
    assert set(shipped.vrm0) == set(shipped.vrm1) == {*FACE_CONTROLS, "mouth_open"}
    assert load_expressions(get_asset_path("expressions.toml")) == shipped


def test_toml_keys_are_stable():
    tables = asdict(load_expressions())
    assert " ".join(tables) == "act function motion vrm0 vrm1"
    assert " ".join(tables["motion"]) == (
        "partial_strength ease_seconds hold_seconds gesture_seconds closed_dbfs open_dbfs neck_metres"
    )
    assert " ".join(CONTROLS) == (
        "brow_raise brow_frown brow_worry eyes_wide eyes_narrow look_away smile lips_press lips_purse tilt nod shake"
    )


def test_a_file_overrides_only_its_own_keys(tmp_path):
    (path := tmp_path / "custom.toml").write_bytes(
        b"\xef\xbb\xbf[act.order] \r\n\r\n smile = 1\r\n[vrm0]\r\nsmile={Joy=1}"
    )
    custom, shipped = load_expressions(path), load_expressions()
    assert custom.act == shipped.act | {"order": shipped.act["order"] | {"smile": 1}}
    assert custom.vrm0 == shipped.vrm0 | {"smile": {"Joy": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[acts.order]", "Did you mean 'act'"),
        ("[act.Order]", "Did you mean 'order'"),
        ("act.order.smiel = 1", "act.order has no key 'smiel'. Did you mean 'smile'"),
        ("act.order.smile = 2", "from 0 to 1"),
        ("act.order.smile = nan", "from 0 to 1"),
        ("act.order.smile = '1'", "without quotes"),
        ("act.order = 'smile'", "Write a table"),
        ("motion.ease_seconds = 0", "from 0.01"),
        ("motion.closed_dbfs = -3", "not below"),
        (f"vrm0.smile.{'x' * 99} = 1", "too large"),
        ("act.order.smile = 0,5", "not valid TOML"),
    ],
)
def test_an_invalid_file_raises_an_error_with_a_hint(tmp_path, text, message):
    (path := tmp_path / "custom.toml").write_text(text)
    with pytest.raises(DactdError, match=f"custom.toml.*{message}"):
        load_expressions(path)


def test_a_partial_has_weaker_weights_than_the_act_and_no_gestures():
    mapper = ExpressionMapper(load_expressions())
    partial_command, final_command = (
        mapper.map_message(create_message(create_act(kind=PartialDialogueAct))),
        mapper.map_message(create_message(create_act())),
    )
    assert 0 < partial_command.pose["smile"] < final_command.pose["smile"]
    assert (partial_command.gestures, final_command.gestures) == ({}, {"nod": 1})
    assert mapper.map_message(create_message(SpeechBoundary("end", 3))) is None


@pytest.mark.parametrize("payload", [SpeechBoundary("end", 3), Rejected("dropout", 1.0, 2.5)])
def test_a_discarded_partial_is_cleared_only_by_its_own_stream(payload):
    mapper = ExpressionMapper(load_expressions())
    mapper.map_message(create_message(create_act("order", kind=PartialDialogueAct), "desk"))
    assert mapper.map_message(create_message(payload, "door")) is None
    assert mapper.map_message(create_message(payload, "desk")).pose == {}


def test_a_rejected_event_does_not_clear_the_expression_of_a_final_act():
    mapper = ExpressionMapper(load_expressions())
    mapper.map_message(create_message(create_act("order", kind=PartialDialogueAct)))
    mapper.map_message(create_message(create_act("order")))
    assert mapper.map_message(create_message(Rejected("noise", 3.0, 3.5))) is None


def test_a_function_refines_its_act_and_an_unknown_act_is_neutral():
    mapper = ExpressionMapper(load_expressions())
    assert mapper.map_message(create_message(create_act(function="disagree"))).gestures == {"shake": 1}
    assert mapper.map_message(create_message(create_act("promise"))).pose == {}


def test_the_mouth_follows_the_loudest_stream(monkeypatch):
    monkeypatch.setattr("dactd.avatar.expression_mapper.LEVEL_TTL_SECONDS", 600)
    mapper = ExpressionMapper(load_expressions())
    levels = [(-90, "door"), (-32, "desk"), (-90, "door"), (-3, "door"), (-90, "door")]
    assert [mapper.map_message(create_message(AudioLevel(dbfs), stream)) for dbfs, stream in levels] == [
        MouthCommand(0), MouthCommand(0.5), None, MouthCommand(1), MouthCommand(0),
    ]  # fmt: skip
