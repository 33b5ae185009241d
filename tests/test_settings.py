from dataclasses import asdict, replace

import pytest

from dactd.errors import DactdError
from dactd.settings import load_settings


@pytest.fixture
def pipeline(tmp_path):
    return tmp_path / "můj soubor.toml"


def test_toml_keys_are_stable():
    assert {section: " ".join(table) for section, table in asdict(load_settings()).items()} == {
        "segmenter": "vad_mode noise_margin_db pre_roll min_pause max_pause max_sentence model",
        "recognizer": "name folder threads favour",
        "parser": "name model",
        "classifier": "model",
    }


def test_files_override_their_parent_and_resolve_paths_against_their_directory(pipeline, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/base.toml").write_text('extends = "default"\n[classifier]\nmodel = "mine.dactd"\n')
    pipeline.write_text('extends = "base/base.toml"\n[segmenter]\nmax_pause = 2\n')
    settings = load_settings(pipeline)
    assert settings.segmenter == replace(load_settings().segmenter, max_pause=2)
    assert settings.classifier.model == tmp_path / "base/mine.dactd"


@pytest.mark.parametrize(
    ("recognizer", "parser", "is_inherited"), [("parakeet", "udpipe", True), ("vosk", "stanza", False)]
)
def test_a_model_is_inherited_only_by_a_stage_of_the_same_name(pipeline, tmp_path, recognizer, parser, is_inherited):
    (tmp_path / "base.toml").write_text('[recognizer]\nfolder = "copy"\n[parser]\nmodel = "mine.udpipe"')
    pipeline.write_text(f'extends = "base.toml"\n[recognizer]\nname = "{recognizer}"\n[parser]\nname = "{parser}"')
    settings = load_settings(pipeline)
    expected = (tmp_path / "copy", tmp_path / "mine.udpipe") if is_inherited else (None, None)
    assert (settings.recognizer.folder, settings.parser.model) == expected


def test_a_recognizer_directory_may_have_the_name_of_a_shipped_model(pipeline, tmp_path):
    pipeline.write_text('[recognizer]\nname = "vosk"\nfolder = "czech"')
    assert load_settings(pipeline).recognizer.folder == tmp_path / "czech"


def test_a_file_may_have_a_bom_and_crlf(pipeline):
    pipeline.write_bytes('[recognizer]\r\nfavour = ["Šumperk"]\r\n'.encode("utf-8-sig"))
    assert load_settings(pipeline).recognizer.favour == ["Šumperk"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[segmenter]\nmax_puase = 1", "max_puase.*max_pause"),
        (b"[segmentor]\nmax_pause = 1", "segmentor.*segmenter"),
        (b"max_pause = 1", r"under \[segmenter\]"),
        (b'[recognizer]\nname = "vosq"', "vosq.*vosk"),
        (b'[segmenter]\nmax_pause = "1"', "a number"),
        (b"[segmenter]\nmax_pause = nan", "from 0.06 to 3"),
        (b"[segmenter]\nmin_pause = 2", "above segmenter.max_pause"),
        (b"[segmenter]\nvad_mode = true", "segmenter.vad_mode is True.*an integer"),
        (b"[recognizer]\nfavour = [1]", r"recognizer.favour is \[1\]"),
        (b"segmenter = 1", "segmenter is 1. Write a table"),
        (b"[segmenter\n", "line 1"),
        ('extends = "můj soubor.toml"'.encode(), "extends itself"),
        ("# Šumperk".encode("cp1250"), "UTF-8"),
        pytest.param(b"#" * 2**21, "larger than 1 MB", id="huge"),
    ],
)
def test_an_invalid_file_raises_an_error_that_names_the_cause(pipeline, content, message):
    pipeline.write_bytes(content)
    with pytest.raises(DactdError, match=message):
        load_settings(pipeline)
