"""Maps the tags of another annotation scheme to acts."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from dactd.errors import DactdError, UsageError, format_suggestion
from dactd.labels import ACT_LETTERS, ACTS
from dactd.utils.toml import read_toml

IGNORE = "ignore"


def normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _read_entries(path: Path) -> Iterator[tuple[str, str]]:
    for tag, act in read_toml(path, "tag map").items():
        if not isinstance(act, str):
            raise DactdError(
                f'The value of {tag} in {path} is not a string. Write lines such as "qy.d" = "yes_no_question".'
            )
        yield tag, act


def _parse_entry(entry: str) -> tuple[str, str]:
    tag, _, act = entry.rpartition("=")
    if not tag.strip():
        raise UsageError(f"--tag '{entry}' has no tag. Use the form TAG=ACT, such as --tag qy=yes_no_question.")
    return tag, act


def _parse_act(tag: str, name: str) -> str:
    name = normalize_text(name)
    act = (ACT_LETTERS | {"X": IGNORE}).get(name.upper(), name.lower())
    if act not in (*ACTS, IGNORE):
        hint = format_suggestion(act, (*ACTS, IGNORE))
        raise UsageError(f"The tag '{tag}' is mapped to '{name}', which is not an act. {hint}")
    return act


class TagMap:
    """Act names map to themselves. Letters do not, because `Q` or `S` may have another meaning in the source scheme."""

    def __init__(self, path: Path | None = None, entries: Iterable[str] = ()) -> None:
        """`entries` have the form TAG=ACT and override the TOML file at `path`."""
        pairs = [*zip(ACTS, ACTS, strict=True), *(_read_entries(path) if path else ()), *map(_parse_entry, entries)]
        self._act_by_tag = {normalize_text(tag): _parse_act(tag, act) for tag, act in pairs}
        self._acts_by_casefolded_tag: dict[str, set[str]] = {}
        for tag, act in self._act_by_tag.items():
            self._acts_by_casefolded_tag.setdefault(tag.casefold(), set()).add(act)

    def get_act(self, tag: str) -> str | None:
        """Return an act, IGNORE, or None if `tag` is unmapped. The lookup ignores case unless that is ambiguous."""
        tag = normalize_text(tag)
        candidates = self._acts_by_casefolded_tag.get(tag.casefold(), set())
        return next(iter(candidates)) if len(candidates) == 1 else self._act_by_tag.get(tag)
