"""Convert ELAN and Praat annotations to a corpus for `dactd train` and `dactd evaluate`.

  dactd import talks --act-tier DA --text-tier ortho --map tags.toml --output corpus.tsv
  dactd import call.eaf --act-tier 'act@*' --text-tier 'words@*' --tag qy=Y --tag sd=S

Each tag on an act tier becomes a row. Unmapped and skipped tags are counted on standard error.
"""

import argparse
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

from dactd.batch.input_files import find_common_directory
from dactd.cli.corpus_options import create_integer_parser
from dactd.cli.sinks import write_stdout
from dactd.dataset.importer.corpus_import import ImportResult, format_table, import_annotations
from dactd.dataset.importer.tag_map import TagMap
from dactd.dataset.importer.tier_selection import EXPORTED_TIERS, TierSelection
from dactd.errors import UsageError
from dactd.utils.output_paths import check_output_path, write_outputs

MAX_LISTED_TAGS = 30

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help=".eaf or .TextGrid files, or directories")
    tiers = parser.add_argument_group("tiers (repeat these for each speaker, or use * as a wildcard in the names)")
    tiers.add_argument(
        "--act-tier", action="append", default=[], metavar="NAME", help="tier of tags (default: as `label` exports)"
    )
    tiers.add_argument("--text-tier", action="append", default=[], metavar="NAME", help="tier of sentences or words")
    tiers.add_argument("--function-tier", action="append", default=[], metavar="NAME", help="tier of function labels")
    tiers.add_argument(
        "--channel",
        action="append",
        default=[],
        type=create_integer_parser(1),
        metavar="N",
        help="audio channel, from 1",
    )
    tags = parser.add_argument_group(
        "tags (an act is statement, order, yes_no_question, other_question, or S, O, Y, Q)"
    )
    tags.add_argument("--map", type=Path, metavar="FILE", help='a TOML file of lines such as qy = "yes_no_question"')
    tags.add_argument(
        "--tag", action="append", default=[], metavar="TAG=ACT", help="one map entry; TAG=ignore skips the tag"
    )
    parser.add_argument("--audio-dir", type=Path, metavar="DIR", help="directory to search first for the recordings")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a .tsv or .csv table (default: standard output)")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing --output file")


def _parse_tier_selections(args: argparse.Namespace) -> Sequence[TierSelection]:
    options = {"--text-tier": args.text_tier, "--function-tier": args.function_tier, "--channel": args.channel}
    for option, values in options.items():
        if values and len(values) != len(args.act_tier):
            raise UsageError(f"Specify one {option} for each --act-tier, in the same order.")
    selections = itertools.starmap(TierSelection, itertools.zip_longest(args.act_tier, *options.values()))
    return list(selections) or EXPORTED_TIERS


def _log_result(result: ImportResult) -> None:
    for path, error in result.errors.items():
        log.error("Cannot import %s: %s", path.name or path, error)
    log.info("Sentences imported: %d.", len(result.rows))
    if tags := result.statistics.unmapped_tags:
        summary = ", ".join(f"{count} of {tag[:40]!r}" for tag, count in tags.most_common(MAX_LISTED_TAGS))
        if len(tags) > MAX_LISTED_TAGS:
            summary += f", and {len(tags) - MAX_LISTED_TAGS} less frequent tags"
        log.warning("Tags not mapped: %d (%s). Add them with --map or --tag.", tags.total(), summary)
    for reason, count in (+result.statistics.skipped_tags).most_common():
        log.warning("Tags skipped (%s): %d.", reason, count)
    for reason, count in (+result.statistics.incomplete_rows).most_common():
        log.warning("Incomplete rows (%s): %d.", reason, count)


def run(args: argparse.Namespace) -> int:
    tier_selections, tag_map = _parse_tier_selections(args), TagMap(args.map, args.tag)
    if args.output:
        check_output_path(args.output, args.map, *args.files, overwrite=args.overwrite)
    result = import_annotations(
        args.files,
        find_common_directory(args.files),
        tier_selections=tier_selections,
        tag_map=tag_map,
        audio_directory=args.audio_dir,
        output_directory=args.output.parent if args.output else None,
    )
    _log_result(result)
    if not result.rows:
        return 1
    if args.output:
        table = format_table(result.rows, "," if args.output.suffix.lower() == ".csv" else "\t")
        write_outputs({args.output: table}, args.overwrite)
    else:
        write_stdout(format_table(result.rows))
    return 1 if result.errors else 0
