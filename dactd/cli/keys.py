"""Create a CURVE key pair for each NAME: the public NAME.key, and the secret NAME.key_secret.

example:
  dactd keys service kiosk
  dactd --bind tcp://0.0.0.0:5575 --key service.key_secret --allow kiosk.key
  dactd listen --connect tcp://HOST:5575 --key kiosk.key_secret --server-key service.key
"""

import argparse
from pathlib import Path

from dactd.errors import UsageError
from dactd.transport.curve import PUBLIC_SUFFIX, SECRET_SUFFIX, create_key_pairs, get_key_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        default=["service", "client"],
        metavar="NAME",
        help="the path of a key pair, without the extension (default: service client)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing keys; peers then need the new ones")


def _parse_stem(name: str) -> Path:
    stem = Path(name.removesuffix(SECRET_SUFFIX).removesuffix(PUBLIC_SUFFIX)).expanduser()
    if name.endswith("/") or stem.is_dir():
        raise UsageError(f"'{name}' is a directory. Add a key name, as in {stem / 'kiosk'}.")
    return stem


def run(args: argparse.Namespace) -> int:
    stems = list(dict.fromkeys(map(_parse_stem, args.names)))
    create_key_pairs(stems, args.overwrite)
    for stem in stems:
        print(*get_key_paths(stem), sep="\n")
    return 0
