"""The parameters of a batch job."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dactd.api import Labeller
from dactd.settings import Settings, load_settings
from dactd.utils.filesystem import Cache

Mode = Literal["sentences", "whole", "split"]  # the values are part of the manifest's keys


@dataclass(frozen=True)
class JobSettings:
    """Holds names, not loaded settings, because a Dask worker resolves them in its own installation."""

    pipeline: str = "default"
    recognizer_directory: Path | None = None
    cache: Cache = field(default_factory=Cache)
    mode: Mode = "sentences"
    scheduler_address: str | None = None
    insecure: bool = False  # allows non-loopback Dask addresses without TLS

    def load_settings(self) -> Settings:
        return load_settings(self.pipeline, self.recognizer_directory)

    def create_labeller(self, workers: int | None = None) -> Labeller:
        return Labeller(self.load_settings(), self.cache, workers)
