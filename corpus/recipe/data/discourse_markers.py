"""Czech sentence openers and question tags. A `role` is "opener" or "tag"."""

from pathlib import Path

from corpus.recipe.data.speech_corpus import read_table

_ROWS = read_table(Path(__file__).with_suffix(".tsv"))


def get_augmentation_markers(role: str) -> list[str]:
    """Each phrase repeated by its sampling weight. Reordering the table changes the seeded draws."""
    return [row["phrase"] for row in _ROWS if row["role"] == role for _ in range(int(row["augmentation_weight"]))]


def get_weak_label_markers(role: str) -> frozenset[str]:
    return frozenset(row["phrase"] for row in _ROWS if row["role"] == role and row["weak_labels"] == "yes")
