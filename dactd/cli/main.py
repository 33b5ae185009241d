"""The entry point: dispatches to a command, and converts errors to one log line and an exit status."""

import argparse
import contextlib
import importlib
import logging
import os
import signal
import sys
from typing import NoReturn

from dactd import __version__
from dactd.cli.output import CLEAR_LINE, escape_unprintable
from dactd.errors import DactdError, UsageError, format_suggestion
from dactd.utils.core_dumps import disable_core_dumps

# name: (MODULE or MODULE:CLASS in dactd.cli, summary). Only the selected module is imported, to keep startup fast.
COMMANDS = {
    "demo": ("demo", "play the bundled dialogue through the service"),
    "label": ("label", "label recordings, directories or text"),
    "replay": ("replay", "stream recordings or event logs through the service"),
    "listen": ("listen", "print the events of running services"),
    "head": ("head", "serve a talking head to the browser"),
    "vmc": ("vmc", "drive an avatar over the VMC protocol"),
    "train": ("train", "train or adapt a model on your own corpus"),
    "evaluate": ("evaluate", "cross-validate models, or score a trained one"),
    "keys": ("keys", "generate CURVE keys"),
    "prepare": ("prepare", "download, export and verify a pipeline's models"),
    "import": ("import_", "convert ELAN and Praat annotations to a corpus"),
    "devices": ("devices", "list microphones"),
    "doctor": ("doctor", "check the microphone, models, speed and socket"),
    "status": ("control:StatusCommand", "print the status of the running service"),
    "mute": ("control:MuteCommand", "mute the input for a duration"),
    "unmute": ("control:UnmuteCommand", "end a mute"),
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    name = arguments[0] if arguments and not arguments[0].startswith("-") else ""
    if name and name not in COMMANDS:
        raise UsageError(f"There is no command '{name}'. {format_suggestion(name, COMMANDS)}")
    module_name, _, class_name = (COMMANDS[name][0] if name else "serve").partition(":")
    module = importlib.import_module(f"dactd.cli.{module_name}")
    command = getattr(module, class_name) if class_name else module
    parser = _ArgumentParser(
        prog=f"dactd {name}".strip(), description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if not name:
        parser.add_argument("--version", action="version", version=f"dactd {__version__}")
        command_list = "\n".join(f"  {key:10}{summary}" for key, (_, summary) in COMMANDS.items())
        parser.epilog = f"other commands, each with its own --help:\n{command_list}"
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    return parser.parse_intermixed_args(arguments[1:] if name else arguments)


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each line, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = CLEAR_LINE if sys.stderr.isatty() and sys.stderr is sys.__stderr__ else ""
        with contextlib.suppress(OSError):  # a closed stderr must not stop the service
            sys.stderr.write(f"{prefix}{escape_unprintable(self.format(record))}\n")


def _replace_closed_streams() -> None:
    """Otherwise the next opened file or socket would get descriptor 0, 1 or 2."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _exit_on_signal(signal_number: int, _: object) -> NoReturn:
    raise SystemExit(128 + signal_number)


def run_command(arguments: list[str]) -> int:
    try:
        try:
            args = parse_arguments(arguments)
        except SystemExit as request:
            if request.code:
                raise
            status = 0  # after --help or --version
        else:
            status = args.run(args)
        sys.stdout.flush()
        return status
    except DactdError as error:
        logging.getLogger("dactd").error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        return 1
    except OSError as error:
        logging.getLogger("dactd").error("%s. Check the path, its permissions and the free space.", error)
        return 1
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else 1


def main() -> NoReturn:
    disable_core_dumps()
    # The matrices are small, and OpenBLAS threads would compete with ONNX Runtime for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _replace_closed_streams()
    logging.basicConfig(format="dactd: %(message)s", handlers=[_StderrHandler()])
    logging.getLogger("dactd").setLevel(logging.INFO)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _exit_on_signal)
    # A thread that is downloading or blocked on a pipe must not delay the exit.
    os._exit(run_command(sys.argv[1:]))
