from dactd.dataset.importer.corpus_import import ImportedRow, import_annotations
from dactd.dataset.importer.tag_map import TagMap
from dactd.dataset.importer.tier_selection import TierSelection
from tests.harness.annotation_fixtures import write_textgrid


def test_import_annotations_returns_rows_statistics_and_errors(tmp_path):
    tiers = {"DA": [(0, 1, "ad"), (1, 2, "b")], "ortho": [(0, 1, "pojď sem")]}
    path, missing_path = write_textgrid(tmp_path / "day/a.TextGrid", tiers), tmp_path / "missing.eaf"
    result = import_annotations(
        [tmp_path, path, missing_path],
        tmp_path,
        tier_selections=[TierSelection("DA", "ortho")],
        tag_map=TagMap(entries=["ad=O"]),
    )
    assert result.rows == [ImportedRow("", "day/a", "", None, 0, 1, "order", "", "pojď sem")]
    assert result.statistics.unmapped_tags == {"b": 1}
    assert list(result.errors) == [missing_path]
    assert str(missing_path) in str(result.errors[missing_path])
