"""dactd recognizes Czech speech and publishes the dialogue act of each sentence."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dactd.api import Labeller
    from dactd.errors import DactdError
    from dactd.subscribers.client import AsyncClient, Client
    from dactd.utils.filesystem import Cache

__all__ = ["AsyncClient", "Cache", "Client", "DactdError", "Labeller"]
__version__ = "0.2.0"

_EXPORT_MODULES = {
    "AsyncClient": "subscribers.client",
    "Cache": "utils.filesystem",
    "Client": "subscribers.client",
    "DactdError": "errors",
    "Labeller": "api",
}

# These libraries read the variables at import time, so they must be set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """Import on first use, so that a subscriber does not load the model libraries."""
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'dactd' has no attribute '{name}'")
    return getattr(importlib.import_module(f"dactd.{_EXPORT_MODULES[name]}"), name)
