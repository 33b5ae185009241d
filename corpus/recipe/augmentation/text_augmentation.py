"""Text augmentation: added context, simulated ASR errors, truncation and concatenation."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from corpus.recipe.data.discourse_markers import get_augmentation_markers
from corpus.recipe.data.text_corpus import LabelledText, load_labelled_texts
from corpus.recipe.data.weak_labels import load_weakly_labelled_texts
from dactd.features.czech import ImperativeLexicon, remove_accents
from dactd.features.gru_encoder import IMPERATIVES_FILE, Clauses, split_clauses
from dactd.features.typed_text import split_words
from dactd.utils.filesystem import get_asset_path

FILLERS = ("ehm", "em", "hm", "eh", "e", "é", "jako", "no", "teda", "prostě")
ASR_CONFUSIONS = dict(zip("aáeéěiíyýoóuúůbpdtďťzsžšvfhkmnrřlcč", "áaéeeíiíioooůupbtdťďszšžfvkgnmlžrsc", strict=True))
VOICING_PAIRS = dict(zip("bpdtďťzsžšvfňř", "pbtdťďszšžfvnž", strict=True))
OPENERS, TAGS = get_augmentation_markers("opener"), get_augmentation_markers("tag")
VOCATIVES = "pane,paní,člověče,kamaráde,mami,miláčku,šéfe,příteli,děti,sakra,proboha".split(",")
CONDITIONAL_CONJUNCTIONS = ("když", "pokud", "jestli", "jestliže", "až", "než", "kdyby", "jakmile")
STATEMENT, ORDER = ("statement",), ("order",)

TokenizedText = tuple[LabelledText, Clauses]


@dataclass
class TextExample:
    clauses: Clauses
    punctuated: bool
    acts: tuple[str, ...] = ()  # an empty label is masked in the loss
    early_acts: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    complete: bool = True
    boundary: int | None = None  # index of the last word of the first sentence

    @property
    def word_count(self) -> int:
        return _count_words(self.clauses)


def _count_words(clauses: Clauses) -> int:
    return sum(map(len, clauses))


def _take_words(clauses: Clauses, word_count: int) -> Clauses:
    offsets = itertools.accumulate(map(len, clauses), initial=0)
    return [
        clause[: word_count - offset] for clause, offset in zip(clauses, offsets, strict=False) if offset < word_count
    ]


def simulate_asr_errors(forms: list[str], rng: random.Random) -> list[str]:
    """Substitute letters, merge and split words, and insert fillers."""
    output: list[str] = []
    for form in forms:
        draw, index = rng.random(), rng.randrange(len(form))
        if draw < 0.08:
            output.append(form[:index] + ASR_CONFUSIONS.get(form[index], "") + form[index + 1 :] or form)
        elif draw < 0.10 and output and min(len(form), len(output[-1])) < 4:
            output[-1] += form
        elif draw < 0.12 and 1 < index < len(form) - 1:
            output += [form[:index], form[index:]]
        elif draw < 0.14:
            output += [rng.choice(FILLERS), form]
        else:
            output.append(form)
    return output


class TextAugmenter:
    def __init__(self, imperatives: ImperativeLexicon, texts: list[TokenizedText]) -> None:
        self.rng, self.imperatives = random.Random(0), imperatives
        self._imperatives_by_person: dict[str, list[str]] = {}
        for form, person in imperatives.persons.items():
            self._imperatives_by_person.setdefault(person, []).append(form)
        self._conditional_clauses = [
            clause for _, clauses in texts for clause in clauses if clause[0] in CONDITIONAL_CONJUNCTIONS
        ]

    def _add_context(self, text: LabelledText, clauses: Clauses) -> TokenizedText:
        """Add an opener, a vocative, a conditional clause or a question tag. Only the tag changes the label."""
        rng, draw = self.rng, self.rng.random()
        if not 2 < _count_words(clauses) < 14:
            return text, clauses
        if draw < 0.12:
            return text, [rng.choice(OPENERS).split(), *clauses]
        if draw < 0.15:
            return text, [*clauses, [rng.choice(VOCATIVES)]]
        if draw < 0.21 and text.acts != STATEMENT:
            return text, [rng.choice(self._conditional_clauses), ["tak"] * rng.randrange(2) + clauses[0], *clauses[1:]]
        if draw < 0.17 and text.acts == STATEMENT:
            tag = rng.choice(TAGS).replace("-", " ").split()
            return replace(text, acts=("yes_no_question",), functions=("check",)), [*clauses, tag]
        return text, clauses

    def _replace_imperative(self, form: str) -> str:
        """Substitute a random imperative of the same person, sometimes with its final consonant's voicing flipped."""
        rng = self.rng
        if not (person := self.imperatives.persons.get(form)):
            return form
        form = rng.choice(("", "", "ne")) + rng.choice(self._imperatives_by_person[person])
        return form[:-1] + VOICING_PAIRS.get(form[-1], form[-1]) if rng.random() < 0.35 else form

    def _perturb_words(self, text: LabelledText, clauses: Clauses) -> Clauses:
        rng = self.rng
        if text.acts == ORDER and rng.random() < 0.35:
            clauses = [list(map(self._replace_imperative, clause)) for clause in clauses]
        if rng.random() < 0.4:
            clauses = [simulate_asr_errors(clause, rng) for clause in clauses]
        if rng.random() < 0.12:
            clauses = [list(map(remove_accents, clause)) for clause in clauses]
        return clauses

    def _drop_commas(self, clauses: Clauses) -> Clauses:
        merged = [clauses[0]]
        for clause in clauses[1:]:
            merged += [merged.pop() + clause if self.rng.random() < 0.15 else clause]
        return merged

    def _augment_sentence(self, sentence: TokenizedText, next_sentence: TokenizedText) -> Iterator[TextExample]:
        rng = self.rng
        punctuated = sentence[0].source != "callers_unlabelled" and rng.random() < 0.6
        text, clauses = self._add_context(*sentence)
        clauses = self._perturb_words(text, clauses)
        word_count = _count_words(clauses)
        yield TextExample(clauses, punctuated, text.acts, text.acts, text.functions)
        if word_count > 1 and rng.random() < 0.35:
            prefix = _take_words(clauses, rng.randrange(1, word_count))
            prefix += [[rng.choice(FILLERS[:6])]] * (rng.random() < 0.15)
            yield TextExample(prefix, punctuated, early_acts=text.acts, complete=False)
        if word_count < 14 and rng.random() < 0.15:
            second = self._perturb_words(*next_sentence)
            second_count = _count_words(second)
            kept_count = min(second_count if rng.random() < 0.7 else rng.randint(1, second_count), 14)
            joined = clauses + _take_words(second, kept_count)
            yield TextExample(joined, punctuated, complete=kept_count == second_count, boundary=word_count - 1)

    def generate_examples(self, texts: list[TokenizedText]) -> Iterator[TextExample]:
        for pair in itertools.pairwise(texts):
            for example in self._augment_sentence(*pair):
                yield replace(example, clauses=self._drop_commas(example.clauses))


def load_training_texts(data_directory: Path) -> tuple[TextAugmenter, list[TokenizedText], list[TokenizedText]]:
    """An augmenter, the text encoders' split of the labelled sentences, and the weakly labelled sentences."""
    imperatives = ImperativeLexicon(get_asset_path(IMPERATIVES_FILE).read_text("utf-8"))
    encoder_texts, fusion_texts = load_labelled_texts(data_directory)
    labelled_lines = {text.text for text in encoder_texts + fusion_texts}
    labelled, weak = (
        [(text, clauses) for text in texts if (clauses := split_clauses(split_words(text.text)))]
        for texts in (encoder_texts, load_weakly_labelled_texts(data_directory, imperatives, labelled_lines))
    )
    return TextAugmenter(imperatives, weak), labelled, weak


def batch_by_length[T](
    items: list[T], get_length: Callable[[T], int], batch_size: int, rng: random.Random
) -> list[list[T]]:
    """Shuffled batches of items of equal length, which need no padding."""
    rng.shuffle(items)
    groups = [list(group) for _, group in itertools.groupby(sorted(items, key=get_length), get_length)]
    batches = [group[start : start + batch_size] for group in groups for start in range(0, len(group), batch_size)]
    return rng.sample(batches, len(batches))
