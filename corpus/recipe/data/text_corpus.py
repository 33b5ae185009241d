"""The labelled text corpus."""

from dataclasses import dataclass
from pathlib import Path

from corpus.recipe.data.speech_corpus import read_table
from dactd.features.typed_text import split_words
from dactd.labels import ACT_LETTERS

CORPUS_DIRECTORY = Path(__file__).parents[2]
FUSION_SPLIT_STRIDE = 5  # the fusion layer must be fitted on sentences that the text encoders have not seen


@dataclass(frozen=True)
class LabelledText:
    text: str
    acts: tuple[str, ...]  # candidate labels, one of which is correct
    functions: tuple[str, ...] = ()
    source: str = ""


def tokenize_lowercase(text: str) -> list[str]:
    return [word.word.lower() for word in split_words(text)]


def parse_act_letters(letters: str) -> tuple[str, ...]:
    return tuple(ACT_LETTERS[letter] for letter in letters)


def read_labelled_texts(path: Path) -> list[LabelledText]:
    return [
        LabelledText(row["text"], parse_act_letters(row["act"]), (row["function"],), "written")
        for row in read_table(path)
    ]


def read_text_lines(data_directory: Path, name: str) -> list[str]:
    return [line.split("\t")[-1] for line in (data_directory / "text" / f"{name}.txt").read_text("utf-8").splitlines()]


def load_labelled_texts(data_directory: Path) -> tuple[list[LabelledText], list[LabelledText]]:
    """The model-written and model-labelled sentences: the text encoders' split, and the fusion layer's split."""
    texts = [text for path in sorted(CORPUS_DIRECTORY.glob("sentences/*.tsv")) for text in read_labelled_texts(path)]
    for path in sorted(CORPUS_DIRECTORY.glob("labels/*.tsv")):
        lines = read_text_lines(data_directory, path.stem)
        texts += [
            LabelledText(
                lines[int(row["line"]) - 1], parse_act_letters(row["act"]), tuple(row["function"].split("/")), path.stem
            )
            for row in read_table(path)
        ]
    return [text for index, text in enumerate(texts) if index % FUSION_SPLIT_STRIDE], texts[::FUSION_SPLIT_STRIDE]


def load_short_turn_texts(data_directory: Path) -> tuple[list[str], list[str], list[str]]:
    """Model-written answers and formulas of one word, those of two or three, and sentences that may follow them."""
    functions = {"agree", "disagree", "thank", "greet", "goodbye", "apologize", "check"}
    texts = [text for group in load_labelled_texts(data_directory) for text in group if text.source == "written"]
    lengths = {text.text: len(tokenize_lowercase(text.text)) for text in texts}
    formulas = [text.text for text in texts if functions.issuperset(text.functions)]
    one_word, few_words = ([text for text in formulas if lengths[text] in counts] for counts in ((1,), (2, 3)))
    return one_word, few_words, [text for text, length in lengths.items() if 3 <= length <= 6]
