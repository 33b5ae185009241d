"""The documents have only the attributes that the EAF schema requires."""

import itertools

import pytest

from dactd.dataset.importer.alignment import ImportStatistics, align_tags
from dactd.dataset.importer.tag_map import TagMap
from dactd.dataset.importer.tier_selection import TierSelection, select_speaker_tiers
from dactd.errors import DactdError
from dactd.formats.eaf import read_eaf


def format_alignable(annotation_id, first_slot, last_slot, label):
    return (
        f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="{annotation_id}" '
        f'TIME_SLOT_REF1="t{first_slot}" TIME_SLOT_REF2="t{last_slot}">'
        f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
    )


def format_reference(annotation_id, parent, previous, label):
    link = f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return (
        f'<REF_ANNOTATION ANNOTATION_ID="{annotation_id}" ANNOTATION_REF="{parent}"{link}>'
        f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE></REF_ANNOTATION>"
    )


def format_time_subdivision(labels):
    """In reverse document order, which the reader must ignore."""
    return [format_alignable(label, index, index + 1, label) for index, label in enumerate(labels)][::-1]


def format_symbolic_subdivision(parent, labels):
    pairs = itertools.pairwise([None, *labels])
    return [format_reference(label, parent, previous, label) for previous, label in pairs][::-1]


@pytest.fixture
def import_sentences(tmp_path):
    def import_tiers(times, **tiers):
        slots = "".join(
            f'<TIME_SLOT TIME_SLOT_ID="t{index}"' + ("/>" if time is None else f' TIME_VALUE="{time}"/>')
            for index, time in enumerate(times)
        )
        body = "".join(
            f'<TIER LINGUISTIC_TYPE_REF="type" TIER_ID="{name}">'
            + "".join(f"<ANNOTATION>{annotation}</ANNOTATION>" for annotation in annotations)
            + "</TIER>"
            for name, annotations in tiers.items()
        )
        (path := tmp_path / "a.eaf").write_text(
            '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2026-01-01T00:00:00Z" VERSION="3.0"><LICENSE>CC0</LICENSE>'
            f"<HEADER><PROPERTY>x</PROPERTY></HEADER><TIME_ORDER>{slots}</TIME_ORDER>{body}"
            '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="type"/><CONSTRAINT STEREOTYPE="Included_In"/></ANNOTATION_DOCUMENT>'
        )
        (speaker,) = select_speaker_tiers(read_eaf(path), [TierSelection("act", "words")])
        sentences = align_tags(speaker, TagMap(), 10, ImportStatistics())
        return [(sentence.start, sentence.end, sentence.text) for sentence in sentences]

    return import_tiers


@pytest.mark.parametrize("inner_times", list(itertools.product([400, None], [900, None], [1400, None])))
def test_words_at_unaligned_boundaries_are_kept_in_order(import_sentences, inner_times):
    words = format_time_subdivision(["kdy", "jede", "další", "vlak"])
    act = [format_alignable("tag", 0, 4, "other_question")]
    assert import_sentences([0, *inner_times, 2000], act=act, words=words) == [(0, 2, "kdy jede další vlak")]


def test_words_with_one_known_boundary_are_kept(import_sentences):
    words = [format_alignable("first", 0, 1, "pojď"), format_alignable("second", 2, 3, "sem")]
    act = [format_alignable("tag", 0, 3, "order")]
    assert import_sentences([0, None, None, 2000], act=act, words=words) == [(0, 2, "pojď sem")]


def test_tags_at_an_unaligned_boundary_are_skipped(import_sentences):
    words = format_time_subdivision(["ano", "ne", "snad"])
    act = [format_reference(f"tag-{word}", word, None, "statement") for word in ("ano", "ne", "snad")]
    assert import_sentences([0, None, 2000, 3000], act=act, words=words) == [(2, 3, "snad")]


@pytest.mark.parametrize("tag_end_slot", [1, 2])
def test_words_follow_previous_annotation(import_sentences, tag_end_slot):
    times = [0, 800, 2000]
    sentences = import_sentences(
        times,
        words=format_symbolic_subdivision("sentence", ["kdy", "jede", "další", "vlak"]),
        sentences=[format_alignable("sentence", 0, 2, "")],
        act=[format_alignable("tag", 0, tag_end_slot, "other_question")],
    )
    assert sentences == [(0, times[tag_end_slot] / 1000, "kdy jede další vlak")]


def test_nested_subdivisions_follow_their_parents_order(import_sentences):
    sentences = import_sentences(
        [0, 2000],
        act=[format_alignable("tag", 0, 1, "other_question")],
        phrases=format_symbolic_subdivision("tag", ["first", "second"]),
        words=format_symbolic_subdivision("second", ["další", "vlak"])
        + format_symbolic_subdivision("first", ["kdy", "jede"]),
    )
    assert sentences == [(0, 2, "kdy jede další vlak")]


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ([("a", "b", None), ("b", "a", None)], "cycle"),
        ([("a", "tag", "b"), ("b", "tag", "a")], "cycle"),
        ([("a", "absent", None)], "'absent' is missing"),
    ],
)
def test_invalid_reference_error_names_the_file_and_cause(import_sentences, links, cause):
    words = [format_reference(*link, "ano") for link in links]
    with pytest.raises(DactdError, match=f"a.eaf is not a valid ELAN file .*{cause}"):
        import_sentences([0, 2000], act=[format_alignable("tag", 0, 1, "order")], words=words)
