"""Files written by earlier releases load and give the outputs that those releases recorded.

`stored/` has a directory for each released format. Never regenerate its files. The networks in the fusion and
endpointer archives are tiny, random and in float32, and every feature group has non-zero weights.
"""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from dactd.classifiers.base import CLASSIFIERS, pack_arrays, unpack_arrays
from dactd.classifiers.serialization import (
    FEATURES,
    FORMAT,
    TrainingMetadata,
    load_model,
    read_archive,
    save_model,
    write_archive,
)
from dactd.errors import DactdError
from dactd.pipeline.components import check_recognizer, load_components
from dactd.segmenter.endpointer import load_endpointer
from dactd.service.inputs.event_log import read_events
from dactd.settings import load_settings, resolve_model_path
from dactd.utils.filesystem import Cache
from tests.classifiers.stored_inputs import compute_classifier_outputs, compute_endpointer_outputs

STORED = Path(__file__).parent / "stored"
FORMAT_1 = STORED / "1"
CLASSIFIER_PATHS = sorted(path for path in STORED.glob("*/*.dactd") if path.stem != "judge")


def format_test_id(path):
    return f"{path.parent.name}-{path.stem}"


def assert_recorded_outputs(path, actual):
    expected = json.loads((path.parent / "answers.json").read_bytes())[path.stem]
    assert actual.keys() == expected.keys()
    for key, values in expected.items():
        assert np.array(actual[key]) == pytest.approx(np.array(values), abs=1e-4), key


def read_stored_names(path):
    """The manifest without the release number, and the array names or JSON content of each member."""
    members = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if name.endswith(".npz"):
                members[name] = set(zipfile.ZipFile(io.BytesIO(data)).namelist())
            else:
                members[name] = json.loads(data) if name.endswith(".json") else None
    del members["manifest.json"]["dactd"]
    return members


def test_every_classifier_is_stored_in_the_current_format():
    assert {path.stem for path in CLASSIFIER_PATHS if path.parent.name == str(FORMAT)} == {
        *CLASSIFIERS,
        "fused-adapted",
    }


@pytest.mark.parametrize("path", CLASSIFIER_PATHS, ids=format_test_id)
def test_stored_classifier_reproduces_recorded_outputs(path):
    assert_recorded_outputs(path, compute_classifier_outputs(load_model(path)[0]))


def test_stored_endpointer_reproduces_recorded_log_odds():
    path = FORMAT_1 / "judge.dactd"
    assert_recorded_outputs(path, compute_endpointer_outputs(load_endpointer(path)[0]))


def test_stored_classifiers_are_compatible_with_the_default_recognizer(labeller):
    for path in CLASSIFIER_PATHS:
        classifier, metadata = load_model(path)
        check_recognizer(path, classifier.has_encoder_weights, metadata, labeller.components.recognizer)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_saving_keeps_manifest_keys_member_names_and_array_names(name, tmp_path):
    path = STORED / str(FORMAT) / f"{name}.dactd"
    save_model(tmp_path / "copy.dactd", *load_model(path))
    assert read_stored_names(tmp_path / "copy.dactd") == read_stored_names(path)


@pytest.mark.parametrize("member", ["acts.npz", "functions.npz"])
def test_unknown_feature_group_is_rejected(member, tmp_path):
    files = read_archive(FORMAT_1 / "fused.dactd")[1]
    weights = unpack_arrays(files[member])
    write_archive(
        tmp_path / "model",
        "fused",
        TrainingMetadata("udpipe"),
        files | {member: pack_arrays(weights | {"gaze": weights["summary"]})},
    )
    with pytest.raises(DactdError, match="unknown feature group 'gaze'"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("version", [FEATURES - 1, FEATURES + 1])
def test_other_feature_version_is_rejected(version, tmp_path):
    files = read_archive(FORMAT_1 / "unigram.dactd")[1]
    write_archive(tmp_path / "model", "unigram", TrainingMetadata("udpipe", None, version), files)
    with pytest.raises(DactdError, match="train it again"):
        load_model(tmp_path / "model")


def test_endpointer_with_an_unknown_feature_group_is_rejected(tmp_path):
    files = read_archive(FORMAT_1 / "judge.dactd")[1]
    weights = unpack_arrays(files["over.npz"])
    files["over.npz"] = pack_arrays(weights | {"gaze": weights["words"]})
    write_archive(tmp_path / "model", "judge", TrainingMetadata("udpipe"), files)
    with pytest.raises(DactdError, match="unknown feature group 'gaze'"):
        load_endpointer(tmp_path / "model")


def test_classifier_is_rejected_as_an_endpointer():
    with pytest.raises(DactdError, match="'fused' model, not an endpointer"):
        load_endpointer(FORMAT_1 / "fused.dactd")


def test_endpointer_of_another_recognizer_is_rejected(tmp_path):
    files = read_archive(FORMAT_1 / "judge.dactd")[1]
    write_archive(tmp_path / "stale.dactd", "judge", TrainingMetadata("udpipe", "parakeet-other"), files)
    (tmp_path / "pipeline.toml").write_text('[segmenter]\nmodel = "stale.dactd"\n')
    with pytest.raises(DactdError, match=r"stale\.dactd was trained on the hidden states of parakeet-other"):
        load_components(load_settings(tmp_path / "pipeline.toml"), Cache(), 1)


def test_stored_pipeline_file_sets_every_key():
    settings = load_settings(FORMAT_1 / "pipeline.toml")
    segmenter, recognizer, parser = settings.segmenter, settings.recognizer, settings.parser
    assert (segmenter.vad_mode, segmenter.noise_margin_db, segmenter.pre_roll) == (2, 7.5, 0.25)
    assert (segmenter.min_pause, segmenter.max_pause, segmenter.max_sentence) == (0.2, 1, 12)
    assert segmenter.model == FORMAT_1 / "judge.dactd"
    assert (recognizer.name, recognizer.folder, recognizer.threads) == ("parakeet", FORMAT_1 / "parakeet", 3)
    assert list(recognizer.favour) == ["Šumperk", "Ústí nad Orlicí"]
    assert (parser.name, parser.model) == ("udpipe", resolve_model_path("czech"))
    assert settings.classifier.model == FORMAT_1 / "fused-adapted.dactd"


def test_stored_event_log_decodes_to_the_documented_classes():
    path = FORMAT_1 / "events.jsonl"
    events = list(read_events(path))
    assert [event.raw for event in events] == list(map(json.loads, path.read_bytes().splitlines()))
    expected = ["StatusEvent", "LevelEvent", "SpeechEvent", "PartialEvent", "ActEvent", "SpeechEvent"]
    assert [type(event).__name__ for event in events] == expected
    assert (events[4].act, events[4].text, events[4].words[1].end) == ("other_question", "Kdy přijede?", 1.2)
