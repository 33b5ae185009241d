"""Alignment of tags with text, and the tag map."""

import pytest

from dactd.dataset.importer.alignment import ImportStatistics, align_tags
from dactd.dataset.importer.tag_map import TagMap
from dactd.dataset.importer.tier_selection import SpeakerTiers
from dactd.errors import UsageError
from dactd.formats.annotation import Annotation


def align_tuples(tags, texts, duration=150):
    speaker = SpeakerTiers("", None, [Annotation(*tag) for tag in tags], [Annotation(*text) for text in texts], [])
    statistics = ImportStatistics()
    sentences = align_tags(speaker, TagMap(entries=["s=S", "o=O", "x=ignore"]), duration, statistics)
    return [(sentence.start, sentence.end, sentence.act, sentence.text) for sentence in sentences], statistics


def test_words_are_assigned_to_tags_by_midpoint():
    words = [(0.9, 1.4, "pojď"), (1.4, 2.1, "sem"), (2.1, 3, "už"), (3, 4, "jdu")]
    assert align_tuples([(1, 2, "o"), (2, 4, "s")], words)[0] == [
        (1, 2, "order", "pojď sem"),
        (2, 4, "statement", "už jdu"),
    ]


def test_point_tag_inherits_the_times_of_the_enclosing_text():
    assert align_tuples([(1.2, 1.2, "o")], [(1, 2, "pojď sem")])[0] == [(1, 2, "order", "pojď sem")]


def test_text_spanning_two_tags_is_not_assigned():
    rows, statistics = align_tuples([(1, 2, "o"), (2, 4, "s")], [(1, 4, "pojď sem už jdu")])
    assert [text for *_, text in rows] == ["", ""]
    assert +statistics.incomplete_rows == {"no aligned text": 2}


@pytest.mark.parametrize(
    ("tags", "duration", "reason"),
    [
        ([(1, 2, "x")], 150, "mapped to ignore"),
        ([(1, 2, "s"), (1, 2, "o")], 150, "conflicting acts"),
        ([(1, 1, "s")], 150, "not time-aligned"),
        ([(1, 140, "s")], 150, "too long"),
        ([(4, 9, "s")], 5, "outside the recording"),
        ([(1, 2, "s")], None, "no text and no recording"),
    ],
)
def test_skipped_tags_are_counted_by_reason(tags, duration, reason):
    rows, statistics = align_tuples(tags, [], duration)
    assert (rows, +statistics.skipped_tags) == ([], {reason: len(tags)})


def test_tag_lookup_ignores_case_unless_ambiguous():
    tag_map = TagMap(entries=["q=Y", "Q=other_question", "sd=S"])
    acts = [tag_map.get_act(tag) for tag in ("q", "Q", " SD ", "Order", "S")]
    assert acts == ["yes_no_question", "other_question", "statement", "order", None]


def test_unknown_act_error_has_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 'statement'"):
        TagMap(entries=["sd=statment"])
