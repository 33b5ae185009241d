"""Contextual biasing: the phrases that `favour` lists, matched case-insensitively from the start of a word."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dactd.recognizer.base import Word
from dactd.recognizer.parakeet.constants import WORD_START

FIRST_TOKEN_BONUS, NEXT_TOKEN_BONUS = 1.5, 5.0  # log-odds

# The text since each word at which a phrase may have begun, in lower case with WORD_START before each word.
Matches = tuple[str, ...]


def _get_key(words: Iterable[str]) -> str:
    return "".join(WORD_START + word for word in words).lower()


class Hotwords:
    def __init__(self, phrases: Iterable[str], vocabulary: Sequence[str]) -> None:
        spellings = (unicodedata.normalize("NFC", phrase).split() for phrase in phrases)
        stripped = ([word.rstrip(".,?!:") for word in words] for words in spellings)
        self._spellings = {_get_key(words): words for words in stripped if any(words)}
        self._max_word_count = max(map(len, self._spellings.values()), default=0)
        token_ids = defaultdict(list)
        for token_id, token in enumerate(vocabulary):
            token_ids[token.lower()].append(token_id)
        continuations: dict[str, set[int]] = defaultdict(set)
        for key in self._spellings:
            for start in range(len(key)):
                for end in range(max(start + 1, 2), len(key) + 1):
                    continuations[key[:start]].update(token_ids.get(key[start:end], ()))
        self._continuations = {prefix: sorted(ids) for prefix, ids in continuations.items()}

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def get_bonuses(self, matches: Matches) -> list[tuple[list[int], float]]:
        """Token ids with their bonus, the lowest bonus first."""
        later = [(self._continuations[match], NEXT_TOKEN_BONUS) for match in matches if match in self._continuations]
        return [(self._continuations[""], FIRST_TOKEN_BONUS), *later]

    def advance_matches(self, matches: Matches, token: str) -> Matches:
        extended = (match + token.lower() for match in (*matches, ""))
        return tuple(match for match in extended if match and (match in self._continuations or self.is_phrase(match)))

    def is_phrase(self, match: str) -> bool:
        return match in self._spellings

    def restore_spellings(self, words: Sequence[Word]) -> tuple[Word, ...]:
        """Gives each phrase its listed capitals. Where phrases overlap, the longest wins."""
        restored = list(words)
        for count in range(1, self._max_word_count + 1):
            for start in range(len(words) - count + 1):
                spelling = self._spellings.get(_get_key(word.word for word in words[start : start + count]), ())
                for index, text in enumerate(spelling, start):
                    if index > start or not text.islower():  # the phrase may open a sentence
                        restored[index] = replace(words[index], word=text)
        return tuple(restored)
