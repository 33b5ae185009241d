# ruff: noqa: F401, F811 (imported fixtures)
"""Each output is parsed with the corpus reader that `train` uses."""

from pathlib import Path

import pytest
import soundfile

from dactd.audio.pcm import SAMPLE_RATE
from dactd.dataset.corpus import read_corpus
from tests.harness.annotation_fixtures import EAF, write_textgrid
from tests.harness.audio_fixtures import load_clip, make_silence
from tests.harness.command import command, label
from tests.harness.ffmpeg import TONES, run_ffmpeg

TIERS = {
    "DA": [(0, 1.5, "qy"), (2, 3, "sd"), (3, 4, "b"), (4, 5, "b"), (5, 6, "%")],
    "ortho": [(0, 1.5, "půjdeš domů"), (2, 3, 'řekl "ne"')],
}
OPTIONS = ("--act-tier", "DA", "--text-tier", "ortho", "--tag", "qy=Y", "--tag", "sd=statement")
EXPECTED_SENTENCES = [(0, 1.5, "yes_no_question", "půjdeš domů"), (2, 3, "statement", 'řekl "ne"')]


def read_rows(path="corpus.tsv"):
    return read_corpus(Path(path)).rows


def read_sentences(path="corpus.tsv"):
    return [(row.start, row.end, *row.acts, row.text) for row in read_rows(path)]


@pytest.mark.parametrize("save_command", ["Save as text file", "Save as short text file"])
@pytest.mark.parametrize("output_name", ["corpus.tsv", "corpus.csv"])
def test_textgrid_is_imported_and_unmapped_tags_are_counted(command, save_command, output_name):
    write_textgrid("talks/den 1/a.TextGrid", TIERS, save_command)
    soundfile.write("talks/den 1/a.wav", make_silence(6), SAMPLE_RATE)
    outcome = command("import", "talks", *OPTIONS, "--output", output_name)
    assert (outcome.status, read_sentences(output_name)) == (0, EXPECTED_SENTENCES)
    assert {(str(row.audio), row.dialogue) for row in read_rows(output_name)} == {("talks/den 1/a.wav", "den 1/a")}
    assert "Tags not mapped: 3 (2 of 'b', 1 of '%')" in outcome.log


def test_eaf_import_applies_participants_and_media_offset(command):
    Path("call.eaf").write_text(EAF, "utf-8")
    Path("tags.toml").write_text('qy = "yes_no_question"\nad = "O"')
    Path("sound").mkdir()
    soundfile.write("sound/záznam 1.flac", make_silence(4), SAMPLE_RATE)
    options = ("--act-tier", "DA-*", "--text-tier", "ortho-*", "--map", "tags.toml", "--audio-dir", "sound")
    outcome = command("import", "call.eaf", *options)
    Path("corpus.tsv").write_bytes(outcome.output)
    assert read_sentences() == [
        (0.5, 2, "yes_no_question", "jede to do Brna"),
        (1.9, 3.5, "order", "'=přestupte v Kolíně"),
    ]
    assert [row.speaker for row in read_rows()] == ["jiří", "b"]
    assert read_rows()[0].audio.samefile("sound/záznam 1.flac")
    assert "Tags skipped (not time-aligned): 1" in outcome.log


def test_textgrid_times_with_a_sign_or_exponent_are_parsed(command):
    tiers = {"DA": [(-2, -1, "sd"), (0.00001, 1, "qy")], "ortho": [(-2, -1, "ano"), (0.00001, 1, "ne")]}
    soundfile.write("a.wav", make_silence(6), SAMPLE_RATE)
    for save_command in ("Save as text file", "Save as short text file"):
        write_textgrid("a.TextGrid", tiers, save_command, start=-3)
        outcome = command("import", "a.TextGrid", *OPTIONS, "--output", "corpus.tsv", "--overwrite")
        assert read_sentences() == [(0.00001, 1, "yes_no_question", "ne")]
        assert "Tags skipped (outside the recording): 1" in outcome.log


def test_tags_are_checked_against_the_measured_duration(command):
    chain_link = run_ffmpeg(Path("link.opus"), *TONES)
    Path("a.opus").write_bytes(chain_link.read_bytes() * 2)  # FFmpeg reports 10 s of these 20
    write_textgrid("a.TextGrid", {"DA": [(17, 19, "sd"), (21, 22, "sd")], "ortho": [(17, 19, "ano")]})
    outcome = command("import", "a.TextGrid", *OPTIONS, "--output", "corpus.tsv")
    assert read_sentences() == [(17, 19, "statement", "ano")]
    assert "Tags skipped (outside the recording): 1" in outcome.log


def test_point_tier_is_imported_without_a_recording(command):
    write_textgrid("a.TextGrid", TIERS | {"DA": [(1, "qy"), (2.5, "sd")]})
    outcome = command("import", "a.TextGrid", *OPTIONS, "--output", "corpus.tsv")
    assert read_sentences() == EXPECTED_SENTENCES
    assert "Found no recording for a.TextGrid" in outcome.log


@pytest.mark.parametrize("name", ["textgrid", "eaf"])
def test_label_exports_are_imported_with_default_tiers(command, label, name):
    Path("in").mkdir()
    soundfile.write("in/a.wav", [(0, sample) for sample in load_clip("order")], SAMPLE_RATE)
    (event,) = label("in", "--channels", "split").events
    label("in", "--channels", "split", "--format", name, "--output", "out")
    assert command("import", "out", "--audio-dir", "in", "--output", "corpus.tsv").status == 0
    assert read_sentences() == [(event["start"], event["end"], event["act"], event["text"])]
    assert [(row.audio, row.channel, *row.functions) for row in read_rows()] == [
        (Path("in/a.wav"), 2, event["function"])
    ]


def test_linked_recording_is_preferred_to_a_larger_file_with_the_same_stem(command):
    Path("call.eaf").write_text(EAF.replace("%201.wav", "%201.flac"), "utf-8")
    for name in ("záznam 1.flac", "záznam 1.wav"):
        soundfile.write(name, make_silence(4), SAMPLE_RATE)
    command("import", "call.eaf", "--act-tier", "DA-A", "--tag", "qy=Y", "--output", "corpus.tsv")
    assert [row.audio.name for row in read_rows()] == ["záznam 1.flac"]


@pytest.mark.parametrize("save_command", ["Save as text file", "Save as short text file"])
def test_invalid_files_are_reported_and_skipped(command, save_command):
    content = write_textgrid("talks/good.TextGrid", TIERS, save_command).read_text("utf-16")
    Path("talks/truncated.TextGrid").write_text(content[: content.rindex('domů"') + 7], "utf-8")
    Path("talks/duplicate.TextGrid").write_text(content.replace('"ortho"', '"DA"'), "utf-8")
    Path("talks/truncated.eaf").write_text(EAF[:900], "utf-8")
    write_textgrid("talks/binary.TextGrid", TIERS, "Save as binary file")
    write_textgrid("talks/other.TextGrid", {"DA": [], "orto": []})
    outcome = command("import", "talks", "missing.eaf", *OPTIONS, "--output", "corpus.tsv")
    assert (outcome.status, read_sentences()) == (1, EXPECTED_SENTENCES)
    assert outcome.log.count("Cannot import") == 6
    assert "talks/other.TextGrid has no tier 'ortho' for --text-tier. Did you mean 'orto'?" in outcome.log
    assert "talks/duplicate.TextGrid has two tiers with the same name" in outcome.log


def test_existing_output_is_replaced_only_with_overwrite(command):
    arguments = ("import", write_textgrid("a.TextGrid", TIERS), *OPTIONS, "--output", "corpus.tsv")
    Path("corpus.tsv").write_text("existing")
    assert (command(*arguments).status, Path("corpus.tsv").read_text()) == (1, "existing")
    assert (command(*arguments, "--overwrite").status, read_sentences()) == (0, EXPECTED_SENTENCES)
