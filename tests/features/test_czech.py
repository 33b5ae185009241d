import pytest

from dactd.features.czech import ImperativeLexicon
from dactd.utils.filesystem import get_asset_path

IMPERATIVES = ImperativeLexicon(get_asset_path("imperatives.tsv").read_text("utf-8"))


@pytest.mark.parametrize(
    ("form", "expected_match"),
    [
        ("zavři", "spelled singular"),
        ("nezavírejte", "spelled plural"),
        ("nechme", "spelled together"),
        ("rozsviď", "sounds singular"),
        ("neruž", "sounds singular"),
        ("berto", "joined"),
        ("vyzavři", "derived"),
        ("nádraží", ""),
    ],
)
def test_imperative_matches_by_spelling_or_phonetic_key(form, expected_match):
    assert IMPERATIVES.match_form(form) == expected_match


def test_missing_accent_prevents_exact_match_only_in_accented_text():
    assert IMPERATIVES.match_form("jdete", accented=False) == "spelled plural"
    assert IMPERATIVES.match_form("jdete", accented=True) == "sounds plural"
