"""Weak labels for public text, inferred from punctuation and cue words."""

import re
from collections.abc import Iterator
from pathlib import Path

from corpus.recipe.data.discourse_markers import get_weak_label_markers
from corpus.recipe.data.text_corpus import LabelledText, parse_act_letters, read_text_lines, tokenize_lowercase
from dactd.features.czech import ImperativeLexicon, is_question_word

PREPOSITIONS = frozenset("v ve na do z ze s se o k ke u za pro od po při před kvůli bez".split())
SKIPPED_LEADING_WORDS = get_weak_label_markers("opener") | PREPOSITIONS
TAGS = get_weak_label_markers("tag")
FORMULAIC_IMPERATIVES = frozenset(
    "promiň promiňte odpusť odpusťte měj mějte poslyš poslyšte podívej podívejte hleď hleďte".split()
)
WISH_PATTERN = re.compile(r"\b(chci|chtěla?|potřebuj[iu]|potřebovala?)\b")


def _infer_question_letters(forms: list[str]) -> str:
    first_content_word = next((form for form in forms if form not in SKIPPED_LEADING_WORDS), "")
    question_words = [form for form in forms if is_question_word(form)]
    if (
        is_question_word(first_content_word)
        and not first_content_word.endswith("pak")
        and forms[-1] not in TAGS - {first_content_word}
    ):
        return "Q"
    if question_words or "nebo" in forms or "anebo" in forms or (len(forms) < 5 and forms[0] == "a"):
        return "YQ"
    return "Y"


def infer_act_letters(text: str, imperatives: ImperativeLexicon) -> str:
    """The letters of the acts that are consistent with the punctuation and words of `text`."""
    forms = tokenize_lowercase(text)
    if "?" in text[-3:]:
        return _infer_question_letters(forms)
    imperative_forms = [form for form in forms if imperatives.match_form(form).startswith("spelled")]
    if not imperative_forms:
        is_short_exclamation = text.endswith("!") and (len(forms) < 3 or forms[0].endswith("t"))
        if is_question_word(forms[0]) and "," not in text and not text.endswith("."):
            return "SQ"
        may_be_imperative = forms[0].endswith(("ej", "uj", "te")) or "derived" in map(imperatives.match_form, forms)
        return "SO" if is_short_exclamation or may_be_imperative or "ať" in forms else "S"
    clause_first_words = [
        next((form for form in tokenize_lowercase(clause) if form not in SKIPPED_LEADING_WORDS), "")
        for clause in text.split(",")
    ]
    return "O" if set(clause_first_words) & set(imperative_forms) - FORMULAIC_IMPERATIVES else "SO"


def load_weakly_labelled_texts(
    data_directory: Path, imperatives: ImperativeLexicon, labelled_lines: set[str]
) -> Iterator[LabelledText]:
    for name in ("tatoeba", "common_voice", "capek_plays", "cs_restaurant"):
        lines = read_text_lines(data_directory, name)[:: 4 if name == "cs_restaurant" else 1]  # highly repetitive
        for line in lines:
            is_one_sentence = re.fullmatch(r"[^.?!…]+[.?!]+", line) and 0 < len(tokenize_lowercase(line)) <= 25
            if is_one_sentence and line not in labelled_lines:
                yield LabelledText(line, parse_act_letters(infer_act_letters(line, imperatives)), source=name)
    for line in read_text_lines(data_directory, "callers_unlabelled"):
        forms = tokenize_lowercase(line)
        has_no_cue_word = not any(is_question_word(form) or imperatives.match_form(form) for form in forms)
        if line not in labelled_lines and has_no_cue_word and forms:
            yield LabelledText(
                line,
                parse_act_letters("S" if WISH_PATTERN.search(line) or len(forms) < 3 else "SY"),
                source="callers_unlabelled",
            )
