import pytest

from dactd.labels import ACTS
from dactd.pipeline.acts import format_transcript
from dactd.recognizer.base import Hypothesis, Word
from tests.harness.audio_fixtures import add_noise_floor, make_conversation, make_silence


@pytest.mark.parametrize(
    ("recognized_mark", "act", "expected"),
    [
        (".", "yes_no_question", "Jde to?"),
        ("", "other_question", "Jde to?"),
        ("?", "statement", "Jde to."),
        (",", "statement", "Jde to."),
        ("!", "order", "Jde to!"),
        (".", None, "Jde to"),
    ],
)
def test_final_mark_follows_the_act(recognized_mark, act, expected):
    assert format_transcript(Hypothesis((Word("jde", 0, 1), Word("to", 1, 2, mark=recognized_mark))), act) == expected


def test_recognized_questions_end_in_a_question_mark(labeller):
    acts = labeller.label_array(make_conversation(*ACTS))
    assert [(act.act, act.text[-1].replace("!", ".")) for act in acts] == list(zip(ACTS, "..??", strict=True))


@pytest.mark.parametrize("noise", [0, 0.0003, 0.03])
def test_single_utterance_without_speech_gives_no_act(labeller, noise):
    assert labeller.label_array(add_noise_floor(make_silence(2), noise), whole=True) == []
