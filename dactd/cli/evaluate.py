"""Cross-validate models on a corpus by the papers' protocol, or score a trained model without retraining.

dactd evaluate mine.tsv --report report.html         all models of the papers that the corpus supports
dactd evaluate mine.tsv --model unigram,crf-syntax
dactd evaluate mine.tsv --trained fused --words recognized
"""

import argparse
import json
import logging
import sys
from pathlib import Path

from dactd.classifiers.base import CLASSIFIERS
from dactd.cli.corpus_options import (
    add_corpus_options,
    create_integer_parser,
    get_example_options,
    load_corpus_from_args,
)
from dactd.cli.output import escape_unprintable
from dactd.errors import UsageError
from dactd.evaluation.report.predictions_csv import format_predictions
from dactd.evaluation.report.tables import build_tables, format_summary
from dactd.evaluation.result import EvaluationResult
from dactd.evaluation.runner import cross_validate_models, evaluate_trained_model
from dactd.settings import resolve_model_path
from dactd.utils.output_paths import check_output_path, write_outputs

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--model",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        metavar="NAME",
        help=f"repeatable or comma-separated: {', '.join(CLASSIFIERS)} (default: those of the papers)",
    )
    mode.add_argument("--trained", metavar="MODEL", help="score fused, classic or a file from `dactd train`")
    add_corpus_options(parser, "reference")
    folds = parser.add_argument_group("cross-validation")
    folds.add_argument(
        "--group",
        choices=("dialogue", "speaker", "row"),
        help="the unit that is never split across folds (default: the table's fold column, else dialogue, else row)",
    )
    folds.add_argument(
        "--folds",
        type=create_integer_parser(2),
        metavar="N",
        help="the fold count, limited to the group count (default: 10)",
    )
    folds.add_argument("--no-ablation", action="store_true", help="skip the CRF's feature ablation")
    folds.add_argument("--context", action="store_true", help="also score each model with an act bigram model")
    folds.add_argument("--one-side", action="store_true", help="like --context, but over each speaker's own acts")
    output = parser.add_argument_group("output")
    output.add_argument(
        "--json", action="store_true", help="print one JSON object (default unless stdout is a terminal)"
    )
    output.add_argument("--report", type=Path, metavar="FILE.html", help="write the scores, plots and errors")
    output.add_argument(
        "--predictions", type=Path, metavar="FILE", help="write all predictions as TSV, or CSV if FILE.csv"
    )
    output.add_argument("--overwrite", action="store_true", help="replace those files if they exist")


def _run_evaluation(args: argparse.Namespace) -> EvaluationResult:
    corpus, options = load_corpus_from_args(args), get_example_options(args)
    if args.trained:
        return evaluate_trained_model(corpus, args.trained, **options)
    return cross_validate_models(
        corpus,
        args.model,
        decision=args.decision,
        group=args.group,
        fold_count=args.folds,
        ablation=not args.no_ablation,
        context=args.context,
        one_side=args.one_side,
        seed=args.seed,
        **options,
    )


def _print_tables(evaluation: EvaluationResult) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, highlight=False, emoji=False)
    # The metrics table is printed last, so that it does not scroll out of rich_table.
    for table in reversed(list(build_tables(evaluation))):
        columns = (
            Column(name, justify="right" if index else "left", overflow="fold")
            for index, name in enumerate(table.header)
        )
        rich_table = Table(*columns, box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        for row in table.rows:
            rich_table.add_row(*row)
        console.print(table.title, style="bold")
        console.print(rich_table, "")
    console.print(escape_unprintable(format_summary(evaluation)))


def _render_outputs(args: argparse.Namespace, evaluation: EvaluationResult) -> dict[Path, bytes]:
    contents = {}
    if args.predictions:
        # Excel needs the byte-order mark to decode a CSV file as UTF-8.
        delimiter, encoding = (",", "utf-8-sig") if args.predictions.suffix.lower() == ".csv" else ("\t", "utf-8")
        contents[args.predictions] = format_predictions(evaluation, delimiter).encode(encoding, "replace")
    if args.report:
        from dactd.evaluation.report.html import render_html_report

        contents[args.report] = render_html_report(evaluation).encode(errors="replace")
    return contents


def run(args: argparse.Namespace) -> int:
    if args.trained and (args.group or args.folds or args.context or args.one_side):
        raise UsageError("--trained uses no folds. Omit --group, --folds, --context and --one-side, or use --model.")
    trained_path = resolve_model_path(args.trained) if args.trained else None
    for path, other_output in ((args.report, args.predictions), (args.predictions, None)):
        if path:
            check_output_path(path, args.corpus, other_output, trained_path, overwrite=args.overwrite)
    evaluation = _run_evaluation(args)
    if args.json or not sys.stdout.isatty():
        print(json.dumps(evaluation.to_json()))
    else:
        _print_tables(evaluation)
    if evaluation.caveat:
        log.info("%s", evaluation.caveat)
    contents = _render_outputs(args, evaluation)
    write_outputs(contents, args.overwrite)
    for path in contents:
        log.info("Wrote %s.", path)
    return 0
