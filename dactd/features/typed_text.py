"""Normalizes a typed line, and splits it into sentences and words."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from dactd.errors import DactdError
from dactd.recognizer.base import Word

MAX_LINE_LENGTH = 10_000  # characters, after normalization
MAX_RAW_LINE_LENGTH = 4 * MAX_LINE_LENGTH  # decomposed accents and invisible characters shrink in normalization
MAX_SENTENCE_COUNT = 200
MAX_WORD_LENGTH = 64

_EMOTICON = r"(?:(?<!\d)[:;=]['-]?(?:[DPpOo3Ss]+|d+)|\b[xX][Dd]+|</?3+|\b[oO0]_[oO0])(?!\w)|[:;=]['-]?[()]+"
_LINK = r"(?:https?://|www\.)\S*[^\s.,?!)\"“”]"
_TOKEN = re.compile(rf"(?P<emoticon>{_EMOTICON})|(?P<word>{_LINK}|[^\W_]\w*(?:[.,:]\d+)*)")
_LEADING_PUNCTUATION = re.compile(r"[„‚\"'(\[»–—-]+\s*$")
_CLOSED_QUOTATION = re.compile(r"[.?!][\"'“”‘«)\]]")
# Abbreviations that precede what they qualify. Others, such as `atd.`, often end a sentence too.
_PREFIX_ABBREVIATIONS = frozenset(
    "bc cca čp čís doc dr gen hl ing judr kpt mgr mj mudr mvdr nám např nábř obj odst ph phdr pí plk popř pplk prof "
    "př příp resp rndr str sv tel tj tzn tzv tř ul viz vs zn".split()
)
_SUFFIX_ABBREVIATIONS = frozenset("aj apod atd atp hod kč ks max mil min mld sb spol st tis".split())


@dataclass(frozen=True)
class TypedSentence:
    text: str
    words: tuple[Word, ...]


@dataclass(frozen=True)
class _Token:
    text: str
    start: int
    suffix: str  # everything between this word and the next

    def to_word(self) -> Word:
        mark = "".join(character for character in self.suffix if character in ".?!,")
        return Word(self.text[:MAX_WORD_LENGTH], 0, 0, mark=mark)


def normalize_line(line: str) -> str:
    """NFKC without format characters: a pasted soft hyphen or zero-width space would split a word."""
    if len(line) <= MAX_RAW_LINE_LENGTH:
        visible = "".join(character for character in line if unicodedata.category(character) != "Cf")
        line = unicodedata.normalize("NFKC", visible).strip()
    if len(line) > MAX_LINE_LENGTH:
        raise DactdError(f"It has more than {MAX_LINE_LENGTH} characters. Split it into shorter lines.")
    return line


def _tokenize(line: str) -> list[_Token]:
    matches = [match for match in _TOKEN.finditer(line) if match["word"]]
    ends = [*(match.start() for match in matches[1:]), len(line)]
    return [_Token(match[0], match.start(), line[match.end() : end]) for match, end in zip(matches, ends, strict=False)]


def split_words(line: str) -> tuple[Word, ...]:
    """The words with the punctuation after each. Emoticons are not words."""
    return tuple(token.to_word() for token in _tokenize(normalize_line(line)))


def _ends_sentence(token: _Token, following: _Token, is_first: bool) -> bool:
    suffix, form, is_capitalized = token.suffix, token.text.lower(), following.text[0].isupper()
    if _CLOSED_QUOTATION.search(suffix) or ".." in suffix:
        return is_capitalized or suffix.startswith(("? ", "?.."))
    if "?" in suffix or "!" in suffix:
        return True
    if "." not in suffix:
        has_emoticon = _TOKEN.search(suffix) or any(unicodedata.category(symbol) == "So" for symbol in suffix)
        return bool(has_emoticon) and following.text.istitle() and "," not in suffix and "°" not in suffix
    if suffix.startswith(".,"):
        return False
    if form in _PREFIX_ABBREVIATIONS or (len(form) == 1 and form.isalpha()):
        return False
    if form[-1].isdigit() or form in _SUFFIX_ABBREVIATIONS or re.fullmatch("[IVX]+", token.text):
        return is_capitalized and not is_first  # otherwise an ordinal, or a list item's number
    return suffix != "." or following.text.istitle()  # `idos.cz` is no boundary


def _find_boundaries(tokens: list[_Token]) -> list[int]:
    """The index of the first token of each sentence but the first."""
    pairs = enumerate(itertools.pairwise(tokens), 1)
    boundaries = [index for index, (token, following) in pairs if _ends_sentence(token, following, index == 1)]
    # Past the limit, the latest questions and exclamations keep their boundaries, since they decide the line's act.
    marked = [bool({"?", "!"} & set(tokens[end - 1].suffix)) for end in (*boundaries, len(tokens)) if tokens]
    ranking = sorted(range(len(boundaries)), key=lambda index: (marked[index] or marked[index + 1], index))
    return [boundaries[index] for index in sorted(ranking[1 - MAX_SENTENCE_COUNT :])]


def _get_text_offset(previous: _Token, first: _Token) -> int:
    """An opening quotation mark or a dash belongs to the sentence that follows it."""
    last_part = previous.suffix.rstrip().rpartition(" ")
    opens = last_part[1] and _LEADING_PUNCTUATION.fullmatch(last_part[2])
    return first.start - len(previous.suffix) + len(last_part[0]) if opens else first.start


def split_sentences(line: str) -> Iterator[TypedSentence]:
    """At least one sentence, which may have no words, and at most MAX_SENTENCE_COUNT."""
    line = normalize_line(line)
    tokens = _tokenize(line)
    boundaries = _find_boundaries(tokens)
    offsets = [0, *(_get_text_offset(tokens[index - 1], tokens[index]) for index in boundaries), len(line)]
    token_ranges = itertools.pairwise([0, *boundaries, len(tokens)])
    for (first, last), (start, end) in zip(token_ranges, itertools.pairwise(offsets), strict=True):
        yield TypedSentence(line[start:end].strip(), tuple(token.to_word() for token in tokens[first:last]))
