"""The options common to `train` and `evaluate`."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dactd.cli.options import add_pipeline_options, create_cache_from_args, load_settings_from_args
from dactd.dataset.corpus import Corpus, read_corpus

log = logging.getLogger(__name__)


def create_integer_parser(minimum: int) -> Callable[[str], int]:
    """Return an argparse `type` that accepts integers from `minimum`."""

    def parse_integer(text: str) -> int:
        if text.isdecimal() and minimum <= int(text) < 2**31:
            return int(text)
        raise argparse.ArgumentTypeError(f"'{text}' is not an integer from {minimum} to {2**31 - 1}")

    return parse_integer


def add_corpus_options(parser: argparse.ArgumentParser, default_words: str) -> None:
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a CSV or TSV table with act, and text or audio")
    parser.add_argument(
        "--audio-dir", type=Path, metavar="DIR", help="the base of audio paths (default: the table's directory)"
    )
    parser.add_argument("--encoding", default="utf-8", help="of the table, such as cp1250 or utf-16 (default: utf-8)")
    parser.add_argument(
        "--words",
        choices=("reference", "recognized"),
        help=f"the table's text, or the recognizer's output (default: {default_words})",
    )
    parser.add_argument(
        "--decision",
        choices=("bayes", "vote"),
        default="bayes",
        help="how crf-* combines word tags into one act (default: bayes)",
    )
    parser.add_argument(
        "--seed", type=create_integer_parser(0), default=0, help="for folds and initial weights (default: 0)"
    )
    parser.add_argument("--jobs", type=create_integer_parser(1), metavar="N", help="cores to use (default: all)")
    add_pipeline_options(parser)


def load_corpus_from_args(args: argparse.Namespace) -> Corpus:
    corpus = read_corpus(args.corpus, args.audio_dir, args.encoding)
    if args.audio_dir:
        corpus.check_audio_files()
    skipped = "".join(f"; skipped {count} ({reason})" for reason, count in corpus.skipped.items())
    log.info("%s: %d sentences%s.", corpus.path.name, len(corpus.rows), skipped)
    return corpus


def get_example_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that every training and evaluation function accepts."""
    options = {"jobs": args.jobs, "settings": load_settings_from_args(args), "cache": create_cache_from_args(args)}
    return options | ({"words": args.words} if args.words else {})
