"""Trains the bundled UDPipe model on ASR-style text: lower case, no punctuation."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path

from ufal import udpipe

TEST_FILE = "cs_cac-ud-test.conllu.gz"
KEPT_FEATURES = ("Case=", "Mood=")
TAGGER_OPTIONS = "models=1;iterations=8;guesser_suffix_rules=6;guesser_enrich_dictionary=4;use_lemma=1;provide_lemma=1"
PARSER_OPTIONS = (
    "iterations=8;hidden_layer=100;embedding_form=24;embedding_xpostag=16;embedding_upostag=12;"
    "embedding_feats=12;embedding_deprel=12;transition_system=projective;transition_oracle=dynamic;"
    "structured_interval=0;single_root=1"
)
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL = range(8)


def to_spoken_conllu(block: str) -> str:
    """Drop punctuation and merge multiword tokens such as `abych`. Returns "" unless exactly one root remains."""
    rows = [line.split("\t") for line in block.splitlines() if not line.startswith("#")]
    words = {int(row[ID]): row for row in rows if row[ID].isdigit()}
    dropped = {word_id for word_id, row in words.items() if row[UPOS] in ("PUNCT", "SYM")}
    for row in rows:
        if "-" in row[ID]:
            first, last = map(int, row[ID].split("-"))
            words[first][FORM] = row[FORM]
            dropped.update(range(first + 1, last + 1))
    renumbered = {0: 0} | {old: new for new, old in enumerate(sorted(words.keys() - dropped), 1)}
    lines, root_count = [], 0
    for word_id in sorted(words.keys() - dropped):
        row, head = words[word_id], int(words[word_id][HEAD])
        while head in dropped:
            head = int(words[head][HEAD])
        root_count += head == 0
        features = "|".join(feature for feature in row[FEATS].split("|") if feature.startswith(KEPT_FEATURES)) or "_"
        relation = row[DEPREL].split(":")[0] if head else "root"
        form, lemma = row[FORM].lower(), row[LEMMA].lower()
        fields = [renumbered[word_id], form, lemma, row[UPOS], row[XPOS][:2], features, renumbered[head], relation]
        lines.append("\t".join(map(str, fields)) + "\t_\t_\n")
    return "".join(lines) + "\n" if root_count == 1 else ""


def read_spoken_conllu(path: Path) -> Iterator[str]:
    return map(to_spoken_conllu, gzip.decompress(path.read_bytes()).decode().strip().split("\n\n"))


def list_training_files(treebank_directory: Path) -> list[Path]:
    return [path for path in sorted(treebank_directory.glob("*.conllu.gz")) if path.name != TEST_FILE]


def read_treebank(path: Path) -> Iterator[udpipe.Sentence]:
    reader = udpipe.InputFormat.newConlluInputFormat()
    reader.setText("".join(read_spoken_conllu(path)))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        yield sentence


def train_udpipe(treebank_directory: Path, output_path: Path) -> None:
    sentences = udpipe.Sentences()
    for path in list_training_files(treebank_directory):
        for sentence in read_treebank(path):
            sentences.append(sentence)
    error = udpipe.ProcessingError()
    model = udpipe.Trainer.train(
        "morphodita_parsito", sentences, udpipe.Sentences(), udpipe.Trainer.NONE, TAGGER_OPTIONS, PARSER_OPTIONS, error
    )
    if error.occurred():
        sys.exit(error.message)
    output_path.write_bytes(model)


def evaluate_udpipe(treebank_directory: Path, model_path: Path) -> dict[str, float]:
    model = udpipe.Model.load(str(model_path))
    correct_counts = dict.fromkeys(("upos", "prague_tag", "lemma", "uas", "las"), 0)
    word_count = 0
    for gold in read_treebank(treebank_directory / TEST_FILE):
        predicted = udpipe.Sentence()
        for word in list(gold.words)[1:]:
            predicted.addWord(word.form)
        model.tag(predicted, udpipe.Model.DEFAULT)
        model.parse(predicted, udpipe.Model.DEFAULT)
        for gold_word, predicted_word in list(zip(gold.words, predicted.words, strict=True))[1:]:
            word_count += 1
            correct_counts["upos"] += gold_word.upostag == predicted_word.upostag
            correct_counts["prague_tag"] += gold_word.xpostag[0] == predicted_word.xpostag[0]
            correct_counts["lemma"] += gold_word.lemma == predicted_word.lemma
            correct_counts["uas"] += gold_word.head == predicted_word.head
            correct_counts["las"] += (gold_word.head, gold_word.deprel) == (predicted_word.head, predicted_word.deprel)
    return {name: round(count / word_count, 3) for name, count in correct_counts.items()}
