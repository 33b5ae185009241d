"""`label --output`: the mirrored tree, resuming, and the overwrite policy."""

import shutil
import signal
import tomllib
from importlib import resources
from pathlib import Path

import pytest

from dactd.batch.file_result import FileResult
from dactd.batch.fingerprint import compute_pipeline_fingerprint
from dactd.batch.job_settings import JobSettings
from dactd.batch.legacy_fingerprints import list_legacy_job_keys
from dactd.batch.manifest import open_manifest
from dactd.batch.runner import label_to_directory
from dactd.labels import ACTS
from dactd.settings import load_settings
from dactd.utils.filesystem import get_asset_path
from tests.harness.command import copy_clip, read_events

RESULT_PATH = Path("out/a.jsonl")
# dactd 0.1.0 wrote `default/` and `custom/` from `in/`, with the default pipeline and with `custom.toml`.
RELEASE_FIXTURE = Path(__file__).parent / "release_0_1_0"
# Kills itself just before it renames the third result's temporary file.
KILLED_RUN = """
import os, signal, sys
from dactd.cli.main import main

def kill_before_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("2.jsonl"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_before_rename)
main()
"""
ARGUMENTS = ("in", "--output", "out")


def snapshot_outputs():
    """The inode and content of each output file, which show whether it was rewritten."""
    return {str(path): (path.stat().st_ino, path.read_bytes()) for path in Path("out").rglob("[!.]*.*")}


@pytest.fixture
def initial_outputs(label):
    copy_clip("order", Path("in/a.ogg"))
    assert label(*ARGUMENTS).status == 0
    return snapshot_outputs()


def test_the_tree_is_mirrored_and_no_two_recordings_share_a_result(label):
    for name in ("in/rok 1/žena.v2.ogg", "in/b.ogg", "in/b.oga"):
        copy_clip("order", Path(name))
    result = label(*ARGUMENTS, "--format", "TextGrid")
    assert (result.status, result.output) == (0, b"")
    assert set(snapshot_outputs()) == {"out/rok 1/žena.v2.TextGrid", "out/b.ogg.TextGrid", "out/b.oga.TextGrid"}


def test_a_second_run_labels_only_new_files(label, initial_outputs):
    copy_clip("statement", Path("in/b.ogg"))
    assert "1 labelled, 1 already done" in label(*ARGUMENTS, "--overwrite").log
    assert initial_outputs.items() < snapshot_outputs().items()
    assert "0 labelled, 2 already done" in label(*ARGUMENTS).log


def test_a_plot_is_added_without_rewriting_the_result(label, initial_outputs):
    assert label(*ARGUMENTS, "--plot").status == 0
    assert initial_outputs.items() < snapshot_outputs().items()
    assert Path("out/a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("change", ["edit", "manifest", "other recording"])
def test_a_file_without_a_manifest_entry_is_replaced_only_with_overwrite(label, initial_outputs, change):
    arguments = ("other", "--output", "out") if change == "other recording" else ARGUMENTS
    copy_clip("statement", Path("other/a.ogg"))
    if change == "edit":
        RESULT_PATH.write_text("my own notes")
    elif change == "manifest":
        Path("out/.dactd-receipts").unlink()
    previous_outputs, result = snapshot_outputs(), label(*arguments)
    assert (result.status, snapshot_outputs()) == (1, previous_outputs)
    assert f"Kept {RESULT_PATH}" in result.log and "--overwrite" not in result.log
    assert label(*arguments, "--overwrite").status == 0
    assert snapshot_outputs() != previous_outputs
    assert read_events(RESULT_PATH.read_bytes())[0]["act"] == ("order" if arguments == ARGUMENTS else "statement")


@pytest.mark.parametrize("change", ["audio", "option", "pipeline", "version", "version and input path"])
def test_an_untouched_result_is_refreshed(label, initial_outputs, change, monkeypatch):
    arguments = (*ARGUMENTS, *{"option": ["--whole"], "pipeline": ["--pipeline", "mine.toml"]}.get(change, []))
    Path("mine.toml").write_text("[segmenter]\nmax_pause = 1.0")
    if change == "audio":
        copy_clip("statement", Path("in/a.ogg"))
    if "version" in change:
        monkeypatch.setattr("dactd.batch.fingerprint.__version__", "99.0")
    if "input path" in change:
        arguments = (Path("in").rename("moved"), *arguments[1:])
    result = label(*arguments)
    assert result.status == 0 and "outdated results to replace: 1" in result.log
    assert snapshot_outputs() != initial_outputs
    assert read_events(RESULT_PATH.read_bytes())[0]["act"] == ("statement" if change == "audio" else "order")
    assert "0 labelled, 1 already done" in label(*arguments).log


def test_an_edited_result_does_not_block_its_plot(label, initial_outputs):
    RESULT_PATH.write_text("corrected")
    assert label(*ARGUMENTS, "--plot").status == 1
    assert RESULT_PATH.read_text() == "corrected" and Path("out/a.png").exists()


def test_a_result_that_is_edited_during_its_refresh_is_kept(label, initial_outputs, monkeypatch):
    to_transcript = FileResult.to_transcript

    def edit_and_convert(result):
        RESULT_PATH.write_text("corrected")
        return to_transcript(result)

    monkeypatch.setattr(FileResult, "to_transcript", edit_and_convert)
    assert (label(*ARGUMENTS, "--whole").status, RESULT_PATH.read_text()) == (1, "corrected")


@pytest.mark.parametrize(
    ("output_directory", "pipeline"), [("default", "default"), ("default", "custom.toml"), ("custom", "custom.toml")]
)
def test_results_of_the_release_are_refreshed_unless_edited(label, output_directory, pipeline):
    shutil.copytree(RELEASE_FIXTURE, ".", dirs_exist_ok=True)
    arguments = "in", "--format", "vtt", "--output", output_directory, "--pipeline", pipeline
    path = Path(output_directory, "a.vtt")
    original_content = path.read_bytes()
    path.write_text("corrected")
    assert (label(*arguments).status, path.read_text()) == (1, "corrected")
    path.write_bytes(original_content)
    result = label(*arguments)
    assert result.status == 0 and "outdated results to replace: 1" in result.log and "1 labelled" in result.log


@pytest.mark.parametrize("min_pause", [0.16, 0.3])
def test_the_legacy_fingerprint_of_a_custom_pipeline_survives_a_new_default_min_pause(tmp_path, min_pause):
    (tmp_path / "mine.dactd").write_text("a model")
    (pipeline := tmp_path / "mine.toml").write_text(
        f"[segmenter]\nmin_pause = {min_pause}\nmax_pause = 1\n"
        '[recognizer]\nfavour = ["Aš"]\n[classifier]\nmodel = "mine.dactd"'
    )
    assert "a1d68b60163e7d0b141f51b61273f414 whole" in list_legacy_job_keys(load_settings(pipeline))


def test_every_setting_that_can_change_a_result_changes_the_fingerprint(tmp_path):
    defaults = tomllib.loads((resources.files("dactd.pipelines") / "default.toml").read_text())
    other_values = {"recognizer.name": '"vosk"', "parser.name": '"stanza"', "recognizer.favour": '["Aš"]'}
    default_fingerprint, pipeline, ignored_keys = (
        compute_pipeline_fingerprint(load_settings()),
        tmp_path / "mine.toml",
        set(),
    )
    for section, table in defaults.items():
        for name, value in table.items():
            key = f"{section}.{name}"
            changed = '"classic"' if isinstance(value, str | list) else value + (1 if type(value) is int else 0.01)
            pipeline.write_text(f"{key} = {other_values.get(key, changed)}")
            if compute_pipeline_fingerprint(load_settings(pipeline)) == default_fingerprint:
                ignored_keys.add(key)
    assert ignored_keys == {"recognizer.folder", "recognizer.threads"}


@pytest.mark.parametrize(("section", "name"), [("segmenter", "judge.dactd"), ("classifier", "fused.dactd")])
def test_the_fingerprint_depends_on_model_content_and_not_its_path(tmp_path, section, name):
    copy, pipeline = shutil.copyfile(get_asset_path(name), tmp_path / name), tmp_path / "mine.toml"
    pipeline.write_text(f'[{section}]\nmodel = "{name}"')
    shipped_fingerprint = compute_pipeline_fingerprint(load_settings())
    assert compute_pipeline_fingerprint(load_settings(pipeline)) == shipped_fingerprint
    copy.write_bytes(b"another model")
    assert compute_pipeline_fingerprint(load_settings(pipeline)) != shipped_fingerprint


def test_an_invalid_recording_gets_no_result_and_the_job_continues(label):
    copy_clip("order", Path("in/b.ogg"))
    Path("in/a.wav").write_text("no audio")
    assert label(*ARGUMENTS).status == 1
    assert set(snapshot_outputs()) == {"out/b.jsonl"}


def test_the_output_directory_is_locked_against_a_second_run(label, initial_outputs):
    with open_manifest(Path("out")):
        assert "Another dactd is writing into out" in label(*ARGUMENTS).log


@pytest.mark.usefixtures("label")
def test_a_job_runs_from_python():
    copy_clip("order", Path("in/a.ogg"))
    errors = []
    label_to_directory(["in", "in/missing.wav"], JobSettings(), Path("out"), [".jsonl", ".vtt"], errors.append)
    assert set(snapshot_outputs()) == {"out/a.jsonl", "out/a.vtt"}
    assert len(errors) == 1 and "in/missing.wav" in str(errors[0])


def test_a_job_resumes_after_sigkill(label, python):
    acts = {str(index): act for index, act in enumerate(ACTS)}
    for name, act in acts.items():
        copy_clip(act, Path(f"in/{name}.ogg"))
    assert python("-c", KILLED_RUN, "label", *ARGUMENTS).wait() == -signal.SIGKILL
    finished_outputs = snapshot_outputs()
    assert list(Path("out").glob(".*.part"))

    assert "2 labelled, 2 already done" in label(*ARGUMENTS).log
    assert finished_outputs.items() < snapshot_outputs().items()
    assert {path.stem: read_events(path.read_bytes())[0]["act"] for path in Path("out").glob("*.jsonl")} == acts
    assert not list(Path("out").glob(".*.part"))
