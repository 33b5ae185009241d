"""Train a model on your own corpus, or fine-tune the shipped one on it.

  dactd train mine.tsv --output mine.dactd                       fine-tunes the shipped `fused` model
  dactd train mine.tsv --model crf-syntax --output mine.dactd    trains a new model

To serve the result, set `model` under [classifier] in a pipeline file.
"""

import argparse
import logging
from pathlib import Path

from dactd.classifiers.base import CLASSIFIERS
from dactd.classifiers.serialization import save_model
from dactd.cli.corpus_options import add_corpus_options, get_example_options, load_corpus_from_args
from dactd.settings import SHIPPED_MODELS, resolve_model_path
from dactd.training.trainer import fine_tune_classifier, train_classifier
from dactd.utils.output_paths import check_output_path, check_overwrite

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, required=True, metavar="PATH", help="the model file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--model", metavar="NAME", help=f"train one of: {', '.join(CLASSIFIERS)}")
    mode.add_argument("--from", dest="base", metavar="fused|FILE", help="fine-tune this fused model (default: fused)")
    add_corpus_options(parser, "reference, but recognized for fused")


def run(args: argparse.Namespace) -> int:
    check_output_path(args.output, args.corpus, *map(resolve_model_path, SHIPPED_MODELS), overwrite=args.overwrite)
    corpus, options = load_corpus_from_args(args), get_example_options(args)
    if args.model:
        model, metadata = train_classifier(corpus, args.model, decision=args.decision, seed=args.seed, **options)
    else:
        model, metadata = fine_tune_classifier(corpus, args.base or "fused", seed=args.seed, **options)
    check_overwrite(args.output, args.overwrite)  # the file may have been created during training
    save_model(args.output, model, metadata)
    log.info("Wrote the %s model %s. To use it, set `model` under [classifier].", model.name, args.output)
    return 0
