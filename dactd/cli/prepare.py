"""Download, export and verify a pipeline's models ahead of time, and print the
disk space and memory that they need. The pipeline then runs with --offline.
"""

import argparse
import resource

from dactd.api import Labeller
from dactd.cli.options import add_pipeline_options, create_cache_from_args, load_settings_from_args
from dactd.cli.output import print_record
from dactd.errors import DactdError
from dactd.utils.filesystem import get_asset_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pipeline_options(parser)


def run(args: argparse.Namespace) -> int:
    cache = create_cache_from_args(args)
    labeller = Labeller(load_settings_from_args(args), cache, workers=1)
    if not (count := len(labeller.label_file(get_asset_path("demo.flac")))):
        raise DactdError(
            f"The pipeline '{args.pipeline}' finds no sentence in the demo. Check its models and settings."
        )
    print_record(
        {"pipeline": args.pipeline, "sentences": count},
        f"The pipeline '{args.pipeline}' is ready, and runs with --offline. It found {count} sentences in the demo.",
    )
    for directory in sorted(cache.folder.glob("*/")):
        disk_mb = round(sum(path.lstat().st_size for path in directory.rglob("*")) / 1e6)
        print_record({"folder": str(directory), "disk_mb": disk_mb}, f"disk:   {disk_mb:5} MB in {directory}")
    memory_mb = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)
    print_record({"memory_mb": memory_mb}, f"memory: {memory_mb:5} MB at the peak of this run")
    return 0
