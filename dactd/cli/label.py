"""Print the dialogue acts of recordings, directories or text, or export them for Praat, ELAN and spreadsheets.

  dactd label talk.m4a                                 each sentence's act
  dactd label --text sentences.txt                     an act for each line; - is standard input
  dactd label call.wav --channels split --format csv   each channel as its own speaker
  dactd label archive --format eaf --output results    a file for each recording; run it again to resume
  dactd label talk.wav --plot talk.png                 a plot of waveform, pitch, words and acts

It caches no result, and opens no socket except to a --scheduler.
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from dactd.batch.error_handler import ErrorHandler
from dactd.batch.job_settings import JobSettings
from dactd.batch.text_input import label_text_files
from dactd.cli.options import add_pipeline_options, create_cache_from_args
from dactd.cli.sinks import LINE_FORMATS, create_line_writer, write_stdout
from dactd.errors import DactdError, UsageError
from dactd.formats.export import IMAGE_SUFFIXES, SUFFIXES, Transcript, export_transcript
from dactd.utils.output_paths import check_output_path, write_outputs

if TYPE_CHECKING:
    from dactd.batch.input_files import InputFile

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="recordings or directories; with --text, text files or -"
    )
    input_mode = parser.add_mutually_exclusive_group()
    input_mode.add_argument("--whole", action="store_true", help="treat each file as one sentence")
    input_mode.add_argument("--text", action="store_true", help="label each non-empty line of UTF-8 text")
    parser.add_argument(
        "--channels", choices=("mix", "split"), default="mix", help="split: each channel is a speaker (default: mix)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="label on this Dask cluster, with a shared file system")
    parser.add_argument(
        "--insecure", action="store_true", help="allow a --scheduler or workers on other machines without tls://"
    )
    results = parser.add_argument_group("results")
    results.add_argument(
        "--format", choices=SUFFIXES, type=str.lower, help="default: jsonl, or a readable view on a terminal"
    )
    results.add_argument(
        "--output", type=Path, metavar="DIR", help="write one file per recording, mirroring the input tree"
    )
    results.add_argument(
        "--plot",
        nargs="?",
        const="",
        metavar="IMAGE",
        help="also plot each recording to NAME.png, or a single recording to this .png, .svg or .pdf file",
    )
    results.add_argument("--overwrite", action="store_true", help="also replace edited results and other files")
    add_pipeline_options(parser)


def _validate_arguments(args: argparse.Namespace) -> None:
    if args.plot and Path(args.plot).suffix.lower() not in IMAGE_SUFFIXES:
        raise UsageError(f"--plot {args.plot} is not a .png, .svg or .pdf file. Put the recordings before --plot.")
    if not args.files:
        raise UsageError("Pass a recording or a directory, or use --text FILE.")
    if "-" in args.files and not args.text:
        raise UsageError("Only --text reads standard input. For raw audio, use `dactd --input - --print`.")
    if not args.text and all(name.lower().endswith(".txt") for name in args.files):
        raise UsageError(f"{args.files[0]} is not a recording. To label text, add --text.")
    if args.whole and args.channels == "split":
        raise UsageError("--whole and --channels split are mutually exclusive. Omit one of them.")
    if args.plot and args.output:
        raise UsageError("With --output, each plot is named after its recording. Omit the file name after --plot.")
    audio_options = {
        f"--format {args.format}": args.format not in LINE_FORMATS,
        "--channels split": args.channels == "split",
        "--plot": args.plot is not None,
        "--output": args.output,
        "--scheduler": args.scheduler,
    }
    if args.text and (option := next(filter(audio_options.get, audio_options), None)):
        raise UsageError(f"{option} is for recordings. With --text, redirect jsonl or csv into a file.")


def _get_plot_path(args: argparse.Namespace, input_file: InputFile) -> Path:
    if input_file.is_pipe:
        raise DactdError(f"{input_file.name} is a pipe, and --plot reads it twice. Save it as a file.")
    path = Path(args.plot or f"{input_file.path.stem}.png")
    check_output_path(path, input_file.path, overwrite=args.overwrite)
    return path


def _print_transcript(args: argparse.Namespace, transcript: Transcript, plot_path: Path | None) -> None:
    if args.format:
        write_stdout(export_transcript(transcript, Path(f"stdout{SUFFIXES[args.format]}")))
    else:
        write_event = create_line_writer(None)
        for event in transcript.events:
            write_event(event)
    if plot_path:
        write_outputs({plot_path: export_transcript(transcript, plot_path)}, args.overwrite)
        log.info("Wrote %s.", plot_path)


def _label_recordings(args: argparse.Namespace, job: JobSettings, on_error: ErrorHandler) -> None:
    from dactd.batch.input_files import find_input_files
    from dactd.batch.runner import label_files, label_to_directory, label_to_events

    if args.output:
        suffixes = [SUFFIXES[args.format or "jsonl"], *([] if args.plot is None else [".png"])]
        label_to_directory(args.files, job, args.output, suffixes, on_error, args.overwrite)
    elif not (input_files := find_input_files(args.files, on_error)):
        return
    elif args.format in LINE_FORMATS and args.plot is None:
        label_to_events(input_files, job, create_line_writer(args.format), on_error)
    elif len(input_files) > 1:
        option = "--plot" if args.format in LINE_FORMATS else f"--format {args.format}"
        raise UsageError(f"{option} writes one file per recording, and there are {len(input_files)}. Add --output DIR.")
    else:
        plot_path = None if args.plot is None else _get_plot_path(args, input_files[0])
        label_files(
            input_files, job, lambda result: _print_transcript(args, result.to_transcript(), plot_path), on_error
        )


def run(args: argparse.Namespace) -> int:
    _validate_arguments(args)
    job = JobSettings(
        pipeline=args.pipeline,
        recognizer_directory=args.recognizer_dir,
        cache=create_cache_from_args(args),
        mode="whole" if args.whole else "split" if args.channels == "split" else "sentences",
        scheduler_address=args.scheduler,
        insecure=args.insecure,
    )
    exit_status = 0

    def log_error(error: DactdError) -> None:
        nonlocal exit_status
        log.error("%s", error)
        exit_status = 1

    if args.text:
        labeller, write_event = job.create_labeller(), create_line_writer(args.format, is_text=True)
        for event in label_text_files(labeller, args.files, log_error):
            write_event(event)
    else:
        _label_recordings(args, job, log_error)
    return exit_status
