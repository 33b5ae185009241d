"""Options that several commands share."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from dactd.settings import Settings, load_settings
from dactd.utils.filesystem import Cache

if TYPE_CHECKING:
    from dactd.pipeline.components import PipelineComponents


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument(
        "--pipeline", default="default", metavar="NAME|FILE", help="default, classic, or your own TOML file"
    )
    group.add_argument("--recognizer-dir", type=Path, metavar="DIR", help="a local copy of the recognizer's model")
    group.add_argument(
        "--cache",
        type=Path,
        default=Cache().folder,
        metavar="DIR",
        help="the model cache directory (default: %(default)s)",
    )
    group.add_argument("--offline", action="store_true", help="never download anything")


def load_settings_from_args(args: argparse.Namespace) -> Settings:
    return load_settings(args.pipeline, args.recognizer_dir)


def load_components_from_args(settings: Settings, args: argparse.Namespace) -> PipelineComponents:
    from dactd.pipeline.components import load_components

    return load_components(settings, create_cache_from_args(args))


def create_cache_from_args(args: argparse.Namespace) -> Cache:
    return Cache(args.cache.expanduser(), args.offline)


def parse_non_negative(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a non-negative number, such as 1.5")
