"""A hash of everything that affects results, computed without loading the recognizer."""

import json
from pathlib import Path

import xxhash

from dactd import __version__
from dactd.errors import DactdError
from dactd.settings import Settings, resolve_model_path
from dactd.utils.filesystem import compute_checksum, compute_directory_checksum, get_asset_path


def compute_model_checksum(path: Path | None) -> str:
    try:
        return "" if path is None else compute_directory_checksum(path) if path.is_dir() else compute_checksum(path)
    except OSError as error:
        raise DactdError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error


def compute_pipeline_fingerprint(settings: Settings) -> str:
    """Models are hashed by content, not by path. The version represents the code and the pinned downloads."""
    segmenter, recognizer = settings.segmenter, settings.recognizer
    # Parakeet's directory is a copy of the pinned download.
    recognizer_directory = None if recognizer.name == "parakeet" else recognizer.folder
    # Stored manifests depend on these keys: keep them when an attribute is renamed.
    inputs = {
        "version": __version__,
        "segmenter.vad_mode": segmenter.vad_mode,
        "segmenter.noise_margin_db": float(segmenter.noise_margin_db),
        "segmenter.pre_roll": float(segmenter.pre_roll),
        "segmenter.min_pause": float(segmenter.min_pause),
        "segmenter.max_pause": float(segmenter.max_pause),
        "segmenter.max_sentence": float(segmenter.max_sentence),
        "segmenter.model": compute_model_checksum(segmenter.model or resolve_model_path("judge")),
        "recognizer.name": recognizer.name,
        "recognizer.folder": compute_model_checksum(recognizer_directory),
        "recognizer.favour": recognizer.favour,
        "recognizer.prefix": compute_model_checksum(get_asset_path("anchor.npy")),
        "parser.name": settings.parser.name,
        "parser.model": compute_model_checksum(settings.parser.model),
        "classifier.model": compute_model_checksum(settings.classifier.model),
    }
    return xxhash.xxh3_128_hexdigest(json.dumps(inputs, sort_keys=True).encode())
