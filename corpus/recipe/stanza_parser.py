"""Trains a small Stanza model as a substitute for the official one. It is not shipped.

python -m corpus.recipe.stanza_parser TREEBANK_DIRECTORY OUTPUT_DIRECTORY
"""

import sys
import tempfile
from pathlib import Path

from stanza.models import lemmatizer, parser, tagger

from corpus.recipe.train_udpipe import list_training_files, read_spoken_conllu
from dactd.syntax.stanza import MODEL_FILENAMES

MAX_WORDS = 30  # long sentences are rare in speech and dominate the training time
VALIDATION_SENTENCE_COUNT = 60


def train_stanza(sentences: list[str], output_directory: Path, steps: int = 900, width: int = 64) -> None:
    """`sentences` are in CoNLL-U. `output_directory` is a valid `parser.model` in a pipeline file."""
    network_options = (
        f"--lang cs --no_pretrain --max_steps {steps} --eval_interval {steps // 3} --hidden_dim {width} "
        f"--deep_biaff_hidden_dim {width} --num_layers 1 --char_hidden_dim {width // 2} --char_emb_dim 24 "
        "--transformed_dim 48 --word_emb_dim 48 --dropout 0.2 --word_dropout 0.1 --optim adam --lr 0.006"
    )
    jobs = {
        "lemma": (lemmatizer, "--dict_only"),
        "pos": (tagger, f"{network_options} --batch_size 24 --composite_deep_biaff_hidden_dim 16"),
        "depparse": (parser, f"{network_options} --batch_size 300 --no_char --no_checkpoint"),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "resources.json").write_text('{"cs": {}}')
    with tempfile.TemporaryDirectory() as temporary_directory:
        training_path, validation_path = (
            Path(temporary_directory, "train.conllu"),
            Path(temporary_directory, "development.conllu"),
        )
        training_path.write_text("".join(sentences), encoding="utf-8")
        validation_path.write_text("".join(sentences[:VALIDATION_SENTENCE_COUNT]), encoding="utf-8")
        files = [
            "--train_file",
            str(training_path),
            "--eval_file",
            str(validation_path),
            "--save_dir",
            str(output_directory),
        ]
        for processor, (module, options) in jobs.items():
            common = ["--mode", "train", "--shorthand", "cs_small", "--cpu", "--save_name", MODEL_FILENAMES[processor]]
            module.main([*common, *files, *options.split()])


def load_training_sentences(treebank_directory: Path) -> list[str]:
    sentences = (sentence for path in list_training_files(treebank_directory) for sentence in read_spoken_conllu(path))
    return [sentence for sentence in sentences if 1 < sentence.count("\n") <= MAX_WORDS + 1]


if __name__ == "__main__":
    train_stanza(load_training_sentences(Path(sys.argv[1])), Path(sys.argv[2]))
