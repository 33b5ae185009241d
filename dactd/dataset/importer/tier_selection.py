"""Selects each speaker's tiers by name patterns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dactd.dataset.importer.tag_map import normalize_text
from dactd.errors import DactdError, format_suggestion
from dactd.formats.annotation import Annotation, AnnotationDocument, Tier

CHANNEL_TIER_PATTERN = re.compile(r".*@channel([1-9]\d?)")  # tier names written by `label --channels split`


@dataclass(frozen=True)
class TierSelection:
    """A `*` in `act` is a wildcard. The text that it matches replaces `*` in `text` and `function`."""

    act: str
    text: str | None = None
    function: str | None = None
    channel: int | None = None


EXPORTED_TIERS = (TierSelection("act*", "sentence*", "function*"),)  # as written by `dactd label`


@dataclass(frozen=True)
class SpeakerTiers:
    name: str
    channel: int | None
    tags: list[Annotation]
    texts: list[Annotation]
    functions: list[Annotation]


def _match_tiers(document: AnnotationDocument, name: str, option: str) -> list[tuple[Tier, str]]:
    """Return each tier that matches `name`, with the text matched by the wildcard."""
    prefix, wildcard, suffix = map(re.escape, normalize_text(name).partition("*"))
    for flags in (re.NOFLAG, re.IGNORECASE):
        pattern = re.compile(f"{prefix}({'.*' if wildcard else ''}){suffix}", flags)
        matches = [
            (tier, match[1]) for tier in document.tiers if (match := pattern.fullmatch(normalize_text(tier.name)))
        ]
        if len({tier.name for tier, _ in matches}) < len(matches):
            raise DactdError(f"{document.path} has two tiers with the same name for {option} '{name}'. Rename one.")
        if matches:
            return matches
    hint = format_suggestion(name, [tier.name for tier in document.tiers]) if document.tiers else "It has no tiers."
    raise DactdError(f"{document.path} has no tier '{name}' for {option}. {hint}")


def _get_annotations(
    document: AnnotationDocument, name: str | None, option: str, wildcard_text: str
) -> list[Annotation]:
    return _match_tiers(document, name.replace("*", wildcard_text), option)[0][0].annotations if name else []


def select_speaker_tiers(document: AnnotationDocument, selections: Sequence[TierSelection]) -> Iterator[SpeakerTiers]:
    for selection in selections:
        for tier, wildcard_text in _match_tiers(document, selection.act, "--act-tier"):
            channel_match = CHANNEL_TIER_PATTERN.fullmatch(tier.name)
            fallback_name = tier.name if len(selections) > 1 else ""
            yield SpeakerTiers(
                normalize_text(tier.participant) or wildcard_text.removeprefix("@") or fallback_name,
                selection.channel or (int(channel_match[1]) if channel_match else None),
                tier.annotations,
                _get_annotations(document, selection.text, "--text-tier", wildcard_text),
                _get_annotations(document, selection.function, "--function-tier", wildcard_text),
            )
