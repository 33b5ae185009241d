# ruff: noqa: F401, F811 (imported fixtures)
import csv
import io
import os
import subprocess
import unicodedata
from pathlib import Path

import pytest
import soundfile

from dactd.audio.pcm import SAMPLE_RATE
from dactd.features.sentence import MAX_UTTERANCE_SECONDS
from dactd.features.typed_text import MAX_LINE_LENGTH
from dactd.labels import ACTS
from tests.harness.audio_fixtures import make_conversation, make_silence
from tests.harness.command import command, copy_clip, label, read_events

LINES = ["Vlak přijel včas.", "Zavři to okno!", "Máš u sebe klíče?", "Kdy pojede další vlak?"]
TEXT = "\n".join(LINES)


def select_fields(events, *names):
    return [tuple(event[name] for name in names) for event in events]


def test_files_and_directories_keep_their_names_and_order(label):
    soundfile.write("talk.wav", make_conversation(*ACTS[:2]), SAMPLE_RATE)
    copy_clip("yes_no_question", Path("more/a/1.OGG"))
    copy_clip("other_question", Path("more/b.ogg"))
    for name in ("more/notes.txt", "more/._b.ogg"):
        Path(name).write_text("no audio")
    result = label("./talk.wav", "more/")
    assert result.status == 0
    names = ["./talk.wav", "./talk.wav", "more/a/1.OGG", "more/b.ogg"]
    assert select_fields(result.events, "id", "file", "act") == list(zip(range(1, 5), names, ACTS, strict=True))


def test_whole_gives_one_event_for_each_file(label):
    soundfile.write("two.wav", make_conversation("statement", "statement"), SAMPLE_RATE)
    soundfile.write("quiet.wav", make_silence(1), SAMPLE_RATE)
    soundfile.write("long.wav", make_silence(MAX_UTTERANCE_SECONDS + 1), SAMPLE_RATE)
    result = label("--whole", "two.wav", "long.wav", "quiet.wav")
    assert select_fields(result.events, "file") == [("two.wav",)]
    assert result.status == 1
    assert result.log.startswith("long.wav: Over 120 s")


def test_invalid_files_are_reported_and_the_job_continues(label):
    Path("text.wav").write_text("no audio")
    Path("directory").mkdir()
    soundfile.write("empty.wav", make_silence(0), SAMPLE_RATE)
    result = label("missing.wav", "directory", "text.wav", "empty.wav", copy_clip("order", Path("good.ogg")))
    assert (result.status, select_fields(result.events, "file", "act")) == (1, [("good.ogg", "order")])
    for line, name in zip(result.log.splitlines(), ("missing.wav", "directory", "text.wav"), strict=True):
        assert name in line


def test_the_recognizer_is_not_loaded_if_no_file_opens(command):
    Path("text.wav").write_text("no audio")
    options = "--offline", "--cache", "empty"
    (line,) = command("label", "text.wav", *options).log.splitlines()
    assert line.startswith("text.wav is not audio")
    paths = [copy_clip("order", Path(name)) for name in ("a.ogg", "b.ogg")]
    result = command("label", *paths, *options)
    assert (result.status, len(result.log.splitlines())) == (1, 1)


def test_the_pipeline_option_is_applied(label):
    path = copy_clip("order", Path("a.ogg"))
    Path("mine.toml").write_text('[classifier]\nmodel = "classic"')
    (default_event,) = label(path).events
    (classic_event,) = label(path, "--pipeline", "mine.toml", "--offline").events
    assert default_event["probabilities"] != classic_event["probabilities"]


def test_names_with_spaces_and_accents_in_the_c_locale(dactd, tmp_path):
    names = ["můj hovor.ogg", os.fsdecode("žena.ogg".encode("cp1250"))]
    for name in names:
        copy_clip("other_question", tmp_path / name)
    process = dactd("label", *names, cwd=tmp_path, env=os.environ | {"LC_ALL": "C"}, text=False)
    output, log = process.communicate()
    assert (process.returncode, log) == (0, b"")
    assert select_fields(read_events(output), "file", "act") == [(name, "other_question") for name in names]


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("csv", "\ufefffile,"), ("textgrid", 'File type = "ooTextFile"'), ("eaf", "<?xml"), ("vtt", "WEBVTT")],
)
def test_each_format_goes_to_standard_output(label, name, prefix):
    output = label(copy_clip("other_question", Path("a.ogg")), "--format", name).output.decode()
    assert output.startswith(prefix)
    assert "other_question" in output
    assert "loď" in output


def test_a_plot_replaces_a_file_only_with_overwrite(label):
    copy_clip("order", Path("a.ogg"))
    Path("a.png").write_text("mine")
    assert (label("a.ogg", "--plot").status, Path("a.png").read_text()) == (1, "mine")
    assert select_fields(label("a.ogg", "--plot", "--overwrite").events, "act") == [("order",)]
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "content",
    [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n"), TEXT.replace("\n", " \r"), unicodedata.normalize("NFD", TEXT)],
    ids=["plain", "Windows", "old Mac", "decomposed"],
)
def test_text_input_accepts_a_bom_any_newline_and_nfd(label, content):
    Path("a.txt").write_bytes(content.encode())
    events = label("--text", "a.txt").events
    assert select_fields(events, "line", "text", "act") == list(zip(range(1, 5), LINES, ACTS, strict=True))


def test_blank_lines_are_skipped_and_an_overlong_line_fails_alone(label):
    Path("a.txt").write_text(f"\n \t\u200b\n{'a ' * 2 * MAX_LINE_LENGTH}\n{LINES[1]}\n", "utf-8")
    result = label("--text", "a.txt", "--format", "csv")
    assert select_fields(csv.DictReader(io.StringIO(result.output.decode())), "line", "act") == [("4", "order")]
    assert result.status == 1
    assert result.log.startswith("a.txt, line 3: It has more than")


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16"])
def test_text_in_another_encoding_is_rejected(label, encoding):
    Path("a.txt").write_text(TEXT, encoding)
    result = label("--text", "a.txt")
    assert (result.status, result.events) == (1, [])
    assert "Save it as UTF-8" in result.log


def test_standard_input_is_labelled_line_by_line_with_no_recognizer(dactd, tmp_path):
    options = {"stdin": subprocess.PIPE, "env": os.environ | {"LC_ALL": "C"}, "encoding": "utf-8"}
    process = dactd("label", "--text", "-", "--offline", "--cache", tmp_path, **options)
    for line, act in zip(LINES, ACTS, strict=True):
        print(line, file=process.stdin, flush=True)
        assert select_fields(read_events(process.stdout.readline()), "text", "act") == [(line, act)]
    assert process.communicate() == ("", "")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("", "Pass a recording"),
        ("-", "Only --text"),
        ("a.txt", "add --text"),
        ("a.ogg a.ogg --format eaf", "Add --output DIR"),
        ("a.ogg --whole --channels split", "Omit one of them"),
        ("--text a.txt --format vtt", "is for recordings"),
        ("a.ogg --output out --plot b.png", "Omit the file name after --plot"),
        ("--plot a.ogg", "Put the recordings before --plot"),
    ],
)
def test_a_usage_error_includes_a_hint(command, arguments, hint):
    copy_clip("order", Path("a.ogg"))
    result = command("label", *arguments.split())
    assert result.status == 2
    assert hint in result.log
