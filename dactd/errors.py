"""User-facing errors. Each message is one line that states the cause and the fix."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class DactdError(Exception):
    """The command line prints the message and exits with status 1."""


class UsageError(DactdError):
    """Invalid arguments; the exit status is 2."""


def format_suggestion(unknown_name: str, known_names: Iterable[str]) -> str:
    """Suggest the closest valid name, or list all of them."""
    import difflib  # a module-level import would slow down the start of every client

    names = sorted(known_names)
    matches = difflib.get_close_matches(unknown_name, names, n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Use one of: {', '.join(names)}."


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DactdError(
            f"{module} is not installed ({error}). In dactd's checkout, run: pip install '.[{extra}]'"
        ) from error
