"""Downloads Parakeet, and keeps its exported graphs in the cache."""

import json
import logging
import os
from dataclasses import replace
from pathlib import Path

from dactd.errors import DactdError
from dactd.utils.download import Checksum, download_file, ensure_directory, report_download
from dactd.utils.filesystem import Cache, compute_checksum

REPOSITORY = "nvidia/parakeet-tdt-0.6b-v3"
REVISION = "541d1f99c6b0c3cd0b11a95167540bb8edefd82b"
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
WEIGHTS_BYTES = 2_508_311_120
SHA256 = {
    TOKENIZER: "bd321b096832a3f270bd3b2a88823957920f1a5c5ada71114a26ea729d0cbe91",
    WEIGHTS: "3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11",
}
CHECKSUMS = {name: Checksum("sha256", (digest,)) for name, digest in SHA256.items()}
# Raise the last number when the exported files change. Older directories stay, so that a rollback finds its own.
EXPORT_DIRECTORY_NAME = f"parakeet-{REVISION[:8]}-int8-4"
MANIFEST = "checksums.json"

log = logging.getLogger(__name__)


def ensure_exported_model(cache: Cache, local_copy: Path | None) -> Path:
    """The verified exported model, which is built first if it is missing or damaged."""
    if local_copy:
        _check_local_copy(local_copy)
    directory = cache.folder / EXPORT_DIRECTORY_NAME

    def build(output_directory: Path) -> None:
        if directory.exists():
            log.warning("The exported recognizer in %s is damaged; building it again.", directory)
        source = _verify_local_copy(local_copy) if local_copy else download_weights(cache)
        log.info("Exporting the recognizer into %s. This happens once.", directory)
        _export_model(source, output_directory)

    try:
        return ensure_directory(directory, build, _is_intact)
    except OSError as error:
        raise DactdError(
            f"Cannot build the recognizer in {cache.folder}: {error.strerror or error}. "
            "It needs 3.3 GB; free some space, or name another directory with --cache."
        ) from error


def _check_local_copy(directory: Path) -> None:
    weights_path = directory / WEIGHTS
    if not (
        weights_path.is_file() and weights_path.stat().st_size == WEIGHTS_BYTES and (directory / TOKENIZER).is_file()
    ):
        raise DactdError(
            f"{directory} does not hold Parakeet. Put {TOKENIZER} and the whole {WEIGHTS} of {REPOSITORY} there."
        )


def _verify_local_copy(directory: Path) -> Path:
    for name, expected in CHECKSUMS.items():
        if not expected.matches(path := directory / name):
            raise DactdError(f"{path} is damaged or another model. Fetch {REPOSITORY} at {REVISION[:8]} again.")
    return directory


def _is_intact(directory: Path) -> bool:
    try:
        expected = json.loads((directory / MANIFEST).read_bytes())
        return bool(expected == _compute_checksums(directory))
    except OSError, ValueError:
        return False


def _compute_checksums(directory: Path) -> dict[str, str]:
    return {path.name: compute_checksum(path) for path in directory.iterdir() if path.name != MANIFEST}


def download_weights(cache: Cache) -> Path:
    """The directory of the verified published files. It has the hub's layout, so that transformers can share it."""
    import huggingface_hub as hub
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    repository_directory = cache.download_directory / f"models--{REPOSITORY.replace('/', '--')}"
    directory = repository_directory / "snapshots" / REVISION
    missing_names = [name for name in CHECKSUMS if not _reuse_download(directory / name)]
    if missing_names:
        cache = replace(cache, offline=cache.offline or hub.is_offline_mode())
        # Not the stored login: the hub refreshes it with the unbounded HF_HUB_DOWNLOAD_TIMEOUT.
        headers = build_hf_headers(token=os.environ.get("HF_TOKEN") or False)
        with report_download(cache, f"{REPOSITORY} (2.5 GB, CC BY 4.0)", "name a copy with --recognizer-dir"):
            for name in missing_names:
                # The hub's client may have left a damaged or incomplete blob.
                for blob in repository_directory.glob(f"blobs/{SHA256[name]}*"):
                    blob.unlink()
                url = hub.hf_hub_url(REPOSITORY, name, revision=REVISION)
                download_file(url, directory / name, CHECKSUMS[name], headers)
    return directory


def _reuse_download(path: Path) -> bool:
    """Keep `path` if it is valid. Otherwise delete it, and link a valid copy in Hugging Face's own cache, if any."""
    from huggingface_hub import try_to_load_from_cache

    expected = CHECKSUMS[path.name]
    if expected.matches(path):
        return True
    path.unlink(missing_ok=True)
    hub_path = try_to_load_from_cache(REPOSITORY, path.name, revision=REVISION)
    if not (isinstance(hub_path, str) and expected.matches(Path(hub_path))):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(Path(hub_path).absolute())
    return True


def _export_model(source: Path, output_directory: Path) -> None:
    from safetensors import safe_open

    from dactd.recognizer.parakeet.export_decoder import export_decoder
    from dactd.recognizer.parakeet.export_encoder import export_encoder
    from dactd.utils.onnx_graph import Array

    def load_weight(name: str) -> Array:
        # Opened anew each time, or the pages of all 2.5 GB would stay mapped.
        with safe_open(source / WEIGHTS, "np") as tensors:
            tensor: Array = tensors.get_tensor(name)
            return tensor

    export_encoder(load_weight, output_directory / "encoder.onnx")
    export_decoder(load_weight, source / TOKENIZER, output_directory / "decoder.onnx")
    (output_directory / MANIFEST).write_text(json.dumps(_compute_checksums(output_directory)))
