"""The parser protocol. Every parser returns Universal Dependencies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Token:
    form: str
    lemma: str
    xpos: str  # a Prague tag, or its first letters
    head: int  # 1-based index; 0 marks the root
    relation: str  # without a subtype: `nsubj`, never `nsubj:pass`


class Parser(Protocol):
    """Shared by all threads and streams."""

    identity: str

    def parse(self, forms: Sequence[str]) -> tuple[Token, ...]:
        """One token for each form. Forms are in lower case, without punctuation."""
