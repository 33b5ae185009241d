"""The fingerprints in the first manifest format of dactd 0.1.0, whose entries match only with the fingerprint.

Every string here is part of that stored format. Do not update it when code is renamed or a model is retrained.
"""

from pathlib import Path

import xxhash

from dactd.batch.fingerprint import compute_model_checksum
from dactd.settings import Settings
from dactd.utils.filesystem import get_asset_path

SHIPPED_PIPELINE_FINGERPRINTS = ("09b9851957910747f82839903e4bf0dc", "9aa40fb5d24289659502c74e7d43b548")
DEFAULT_MIN_PAUSE = 0.16
MODES = ("sentences", "whole", "split")
ASSET_CHECKSUMS = {
    "anchor.npy": "34141c9b8eac3d53",
    "classic.dactd": "fd10bd36a0e2b8f8",
    "czech.udpipe": "82410d0bf84aae59",
    "fused.dactd": "bb40b4a21d8abc1b",
    "judge.dactd": "1b6e4136df8a87f6",
}


def list_legacy_job_keys(settings: Settings) -> list[str]:
    """The fingerprints of the shipped pipelines and of `settings`, each with every mode."""
    min_pauses = (settings.segmenter.min_pause, DEFAULT_MIN_PAUSE)  # a pipeline file may have inherited the default
    fingerprints = {
        *SHIPPED_PIPELINE_FINGERPRINTS,
        *(_compute_legacy_fingerprint(settings, pause) for pause in min_pauses),
    }
    return [f"{fingerprint} {mode}" for fingerprint in fingerprints for mode in MODES]


def _compute_legacy_checksum(path: Path | None) -> str:
    if path and path.name in ASSET_CHECKSUMS and path == get_asset_path(path.name):
        return ASSET_CHECKSUMS[path.name]
    return compute_model_checksum(path)


def _compute_legacy_fingerprint(settings: Settings, min_pause: float) -> str:
    segmenter, recognizer = settings.segmenter, settings.recognizer
    checksums = [
        _compute_legacy_checksum(segmenter.model) or ASSET_CHECKSUMS["judge.dactd"],
        "" if recognizer.name == "parakeet" else compute_model_checksum(recognizer.folder),
        ASSET_CHECKSUMS["anchor.npy"],
        _compute_legacy_checksum(settings.parser.model),
        _compute_legacy_checksum(settings.classifier.model),
    ]
    text = (
        f"('0.1.0', (SegmenterSettings(vad_mode={segmenter.vad_mode}, noise_margin_db={segmenter.noise_margin_db}, "
        f"pre_roll={segmenter.pre_roll}, min_pause={min_pause}, max_pause={segmenter.max_pause}, "
        f"max_sentence={segmenter.max_sentence}, model=None), RecognizerSettings(name='{recognizer.name}', "
        f"folder=None, threads=0, favour={list(recognizer.favour)}), '{settings.parser.name}'), {checksums})"
    )
    return xxhash.xxh3_128_hexdigest(text.encode())
