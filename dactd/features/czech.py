"""Czech word classes, robust to the missing accents of typed text and the phonetic spelling of a recognizer."""

import re
import unicodedata

DEVOICING_TABLE = str.maketrans("bdgvzh", "ptkfsx")
DEVOICING_CONTEXT = re.compile(r"[bdgvzh]+(?=[ptkfscx]|$|me$)")
COMBINING_ACCENTS = re.compile("[\u0300-\u036f]")
CLITIC = re.compile(r"(?<=...)(?:toho|to|se|si|mi|ho)$")  # `ber to` is often recognized as one word
VERB_PREFIX = re.compile(r"^(?:do|na|ob|od|po|pre|pri|pro|roz|u|vi|za|s|z)(?=...)")
QUESTION_WORD_PATTERN = (
    r"(kdo|koho|komu|kom|kým|co|čeho|čemu|čem|čím|čí|kde|kam|kudy|odkud|kdy|odkdy|dokdy|jak|proč|nač|zač|oč|kolik\w*"
    r"|jací|kteří|(jak|kter)(ý|á|é|ou|ého|ému|ém|ým|ých|ými|ej))(s|pak|že)?"
)
# Hashed into the embedding indices of stored models.
EXACT_MATCH, PHONETIC_MATCH, CLITIC_MATCH, PREFIX_MATCH = "spelled", "sounds", "joined", "derived"
SINGULAR, PLURAL, FIRST_PERSON_PLURAL = "singular", "plural", "together"


def remove_accents(text: str) -> str:
    return COMBINING_ACCENTS.sub("", unicodedata.normalize("NFD", text))


def normalize_spelling(form: str) -> str:
    """Remove accents, map `y` to `i`, collapse repeated characters, and replace each number with 0."""
    return re.sub(r"\d+", "0", re.sub(r"(.)\1+", r"\1", remove_accents(form).replace("y", "i")))


def to_phonetic_key(form: str) -> str:
    """Equal for `rozsviť` and `rozsviď`: consonants are devoiced word-finally and before a voiceless consonant."""
    return DEVOICING_CONTEXT.sub(
        lambda match: match[0].translate(DEVOICING_TABLE), normalize_spelling(form).replace("ch", "x")
    )


NORMALIZED_QUESTION_WORD = re.compile(remove_accents(QUESTION_WORD_PATTERN).replace("y", "i"))


def is_question_word(form: str) -> bool:
    # The conjunction `či` normalizes to the same string as the pronoun `čí`.
    return form != "či" and bool(NORMALIZED_QUESTION_WORD.fullmatch(normalize_spelling(form)))


class ImperativeLexicon:
    """Built from TSV rows of infinitive, singular and plural. First-person and negated forms are derived."""

    def __init__(self, table: str) -> None:
        self.persons: dict[str, str] = {}
        for row in table.splitlines()[1:]:
            _, singular, plural = row.split("\t")
            self.persons |= {singular: SINGULAR, plural: PLURAL, plural[:-2] + "me": FIRST_PERSON_PLURAL}
        self._unaccented = {remove_accents(form): person for form, person in self.persons.items()}
        self._by_phonetic_key = {to_phonetic_key(form): person for form, person in self.persons.items()}

    def match_form(self, form: str, accented: bool = True) -> str:
        """The match type and person of `form`, or "". With `accented` false, `jdete` matches `jděte` exactly."""
        candidates = (form, form.removeprefix("ne"))
        by_spelling = self.persons if accented else self._unaccented
        for candidate in candidates:
            if person := by_spelling.get(candidate):
                return f"{EXACT_MATCH} {person}"
        for candidate in candidates:
            if person := self._by_phonetic_key.get(to_phonetic_key(candidate)):
                return f"{PHONETIC_MATCH} {person}"
        for match_type, affix in ((CLITIC_MATCH, CLITIC), (PREFIX_MATCH, VERB_PREFIX)):
            if any(
                to_phonetic_key(affix.sub("", normalize_spelling(candidate))) in self._by_phonetic_key
                for candidate in candidates
            ):
                return match_type
        return ""
