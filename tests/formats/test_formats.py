"""Each export is parsed by a reader that is independent of its writer."""

import codecs
import csv
import io
import itertools
import json
import os
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import av
import jsonschema
import parselmouth
import pytest
from parselmouth.praat import call

from dactd.events import DialogueAct, EventSequencer, TimedWord
from dactd.formats.eaf import read_eaf
from dactd.formats.export import IMAGE_SUFFIXES, SUFFIXES, Transcript, export_transcript
from dactd.labels import ACTS
from dactd.utils.filesystem import get_asset_path
from tests.harness.audio_fixtures import CLIPS

SENTENCES = [
    ("statement", "inform", 'Řekl "ahoj", a šel.', 0.5, 2.0),
    ("order", "request", "Napiš <b> & --> sem!", 2.0, 3.5),
    ("yes_no_question", "check", "Žes tam byl?", 4.0, 5.5),
    ("other_question", "ask", "Kdy?", 3661.25, 3662.0),
]


def create_act(name, function, text, start, end):
    step = (end - start) / len(text.split())
    words = [TimedWord(word, start + i * step, start + (i + 1) * step) for i, word in enumerate(text.split())]
    return DialogueAct(name, function, 0.97, dict.fromkeys(ACTS, 0.01) | {name: 0.97}, text, start, end, words)


def create_transcript(acts, streams=("default",), audio=Path("hovor č. 1.wav")):
    sequencers = itertools.cycle([EventSequencer("5f3a9c1e", stream) for stream in streams])
    events = [next(sequencers).create_event(act) | {"file": str(audio)} for act in acts]
    return Transcript(audio, 3700.0 if acts else 0.0, streams, events)


MONO_TRANSCRIPT = create_transcript([create_act(*sentence) for sentence in SENTENCES])
STEREO_TRANSCRIPT = create_transcript([create_act(*sentence) for sentence in SENTENCES], ("channel1", "channel2"))


@pytest.fixture
def export_file(tmp_path):
    def export(transcript, name):
        path = tmp_path / f"result{SUFFIXES[name]}"
        path.write_bytes(export_transcript(transcript, path))
        return path

    return export


def read_praat_tiers(path):
    grid, tiers = parselmouth.read(str(path)), {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        queries = [f"Get {attribute} of interval" for attribute in ("start time", "end time", "label")]
        count = call(grid, "Get number of intervals", tier)
        intervals = [tuple(call(grid, query, tier, index) for query in queries) for index in range(1, count + 1)]
        assert [interval[0] for interval in intervals[1:]] == [interval[1] for interval in intervals[:-1]]
        tiers[call(grid, "Get tier name", tier)] = [interval for interval in intervals if interval[2]]
    return tiers


def read_elan_tiers(path):
    root = ElementTree.parse(path).getroot()
    slots = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) / 1000 for slot in root.iter("TIME_SLOT")}
    times = {
        element.get("ANNOTATION_ID"): (slots[element.get("TIME_SLOT_REF1")], slots[element.get("TIME_SLOT_REF2")])
        for element in root.iter("ALIGNABLE_ANNOTATION")
    }
    return {
        tier.get("TIER_ID"): [
            (*times[element.get("ANNOTATION_REF", element.get("ANNOTATION_ID"))], element.findtext("ANNOTATION_VALUE"))
            for element in tier.findall("ANNOTATION/*")
        ]
        for tier in root.iter("TIER")
    }


def read_cues(path):
    with av.open(path) as file:
        packets = [packet for packet in file.demux() if packet.size]
        return [(cue.pts / 1000, (cue.pts + cue.duration) / 1000, bytes(cue).decode()) for cue in packets]


def read_table(path, **options):
    return list(csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""), **options))


parametrize_tier_formats = pytest.mark.parametrize(
    ("name", "read_tiers"), [("textgrid", read_praat_tiers), ("eaf", read_elan_tiers)]
)


@pytest.mark.parametrize("suffix", [*SUFFIXES.values(), *IMAGE_SUFFIXES])
def test_every_suffix_is_dispatched_to_its_writer(suffix):
    signatures = {
        ".jsonl": b'"probabilities":',
        ".csv": b"file,stream,id",
        ".TextGrid": b'Object class = "TextGrid"',
        ".eaf": b"<ANNOTATION_DOCUMENT",
        ".vtt": b"WEBVTT",
        ".png": b"\x89PNG",
        ".svg": b"<svg",
        ".pdf": b"%PDF",
    }
    transcript = replace(create_transcript([create_act(*SENTENCES[0])], audio=CLIPS["order"]), seconds=2)
    assert signatures[suffix] in export_transcript(transcript, Path(f"result{suffix}"))


@parametrize_tier_formats
def test_tiers_contain_sentences_labels_and_words(export_file, name, read_tiers):
    tiers = read_tiers(export_file(MONO_TRANSCRIPT, name))
    assert list(tiers) == ["sentence", "act", "function", "word"]
    for tier, column in (("act", 0), ("function", 1), ("sentence", 2)):
        assert tiers[tier] == [(*sentence[3:], sentence[column]) for sentence in SENTENCES]
    assert [word for _, _, word in tiers["word"]] == " ".join(sentence[2] for sentence in SENTENCES).split()
    assert tiers["word"][-2:] == [(5.0, 5.5, "byl?"), (3661.25, 3662.0, "Kdy?")]


@parametrize_tier_formats
def test_each_channel_has_separate_tiers(export_file, name, read_tiers):
    tiers = read_tiers(export_file(STEREO_TRANSCRIPT, name))
    assert [interval[2] for interval in tiers["act@channel1"]] == ["statement", "yes_no_question"]
    assert [interval[2] for interval in tiers["act@channel2"]] == ["order", "other_question"]


@parametrize_tier_formats
def test_invalid_word_times_are_clamped_to_ordered_intervals(export_file, name, read_tiers):
    words = [TimedWord("a", 0.2, 0.2), TimedWord("b", 1.0, 1.9), TimedWord("c", 1.5, 2.4), TimedWord("d", 2.5, 2.5)]
    intervals = read_tiers(export_file(create_transcript([replace(create_act(*SENTENCES[0]), words=words)]), name))[
        "word"
    ]
    assert [word for _, _, word in intervals] == list("abcd")
    boundaries = [0.5, *(time for word in intervals for time in word[:2]), 2.0]
    assert boundaries == sorted(boundaries)
    assert all(start < end for start, end, _ in intervals)


@parametrize_tier_formats
def test_transcript_without_events_has_empty_tiers(export_file, name, read_tiers):
    assert read_tiers(export_file(create_transcript([]), name)) == {
        "sentence": [],
        "act": [],
        "function": [],
        "word": [],
    }


def test_eaf_has_relative_and_absolute_media_urls(export_file, tmp_path):
    audio = tmp_path / "zvuk" / "hovor č. #1 & 5%20.wav"
    descriptor = ElementTree.parse(export_file(replace(MONO_TRANSCRIPT, audio=audio), "eaf")).find(
        "HEADER/MEDIA_DESCRIPTOR"
    )
    assert tmp_path / descriptor.get("RELATIVE_MEDIA_URL") == audio
    assert descriptor.get("MEDIA_URL") == f"file://{audio}"


@pytest.mark.parametrize("name", ["hovor č. 1.wav", "5%20.wav", "a\\b.wav", "a\x01.wav", os.fsdecode(b"\xe8 5%20.wav")])
def test_media_link_round_trips_any_file_name(export_file, tmp_path, name):
    (audio := tmp_path / name).touch()
    media_paths = read_eaf(export_file(replace(MONO_TRANSCRIPT, audio=audio), "eaf")).media_paths
    assert next(filter(Path.exists, media_paths)) == audio


def test_vtt_cues_include_the_act_and_escape_markup(export_file):
    assert read_cues(export_file(MONO_TRANSCRIPT, "vtt")) == [
        (0.5, 2.0, '[statement] Řekl "ahoj", a šel.'),
        (2.0, 3.5, "[order] Napiš &lt;b&gt; &amp; --&gt; sem!"),
        (4.0, 5.5, "[yes_no_question] Žes tam byl?"),
        (3661.25, 3662.0, "[other_question] Kdy?"),
    ]
    assert read_cues(export_file(STEREO_TRANSCRIPT, "vtt"))[3][2] == "<v channel2>[other_question] Kdy?"
    assert read_cues(export_file(create_transcript([]), "vtt")) == []


def test_json_lines_are_wire_events(export_file):
    events = list(map(json.loads, export_file(MONO_TRANSCRIPT, "jsonl").read_bytes().splitlines()))
    assert events == MONO_TRANSCRIPT.events
    jsonschema.validate(events[0], json.loads(get_asset_path("events.schema.json").read_bytes()))


def test_csv_has_a_bom_and_the_event_fields(export_file):
    path = export_file(MONO_TRANSCRIPT, "csv")
    assert path.read_bytes().startswith(codecs.BOM_UTF8 + b"file,stream,id,start,end,act,")
    names, *rows = read_table(path)
    for row, event in zip(rows, MONO_TRANSCRIPT.events, strict=True):
        for name, cell in zip(names, row, strict=True):
            assert (cell if isinstance(event[name], str) else json.loads(cell)) == event[name]


@pytest.mark.parametrize("text", ["=1+1", "+420 123", "- Ano.", "@SUM(A1)", "\t=1", "ano;=1+1", "a; -1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_csv_escapes_formulas(export_file, text, delimiter):
    path = export_file(create_transcript([create_act("statement", "inform", text, 0, 1)], audio=Path("=a.wav")), "csv")
    assert not [cell for cell in read_table(path, delimiter=delimiter)[1] if cell.lstrip().startswith(tuple("=+-@"))]
    assert dict(zip(*read_table(path), strict=True))["text"].replace("'", "") == text
