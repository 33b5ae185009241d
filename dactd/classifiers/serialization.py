"""A model file: a ZIP archive of plain data, with a manifest that names the model and what it was trained with."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dactd import __version__
from dactd.classifiers.base import CLASSIFIERS, Classifier, get_classifier_class
from dactd.errors import DactdError
from dactd.utils.filesystem import atomic_write

FORMAT = 1
FEATURES = 1  # the version of dactd.features. A changed feature needs a new version, or a new group name
MANIFEST = "manifest.json"
MAX_BYTES = 2**30


@dataclass(frozen=True)
class TrainingMetadata:
    parser: str  # the identities of the components that produced the training examples
    recognizer: str | None = None  # with its key/value prefix; None for a text-only corpus
    features: int = FEATURES


def write_archive(path: Path, model_name: str, metadata: TrainingMetadata, files: Mapping[str, bytes]) -> None:
    trained_with = {"parser": metadata.parser, "recognizer": metadata.recognizer, "features": metadata.features}
    manifest = {"format": FORMAT, "dactd": __version__, "model": model_name, "trained_with": trained_with}
    try:
        with atomic_write(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
            for name, data in {MANIFEST: json.dumps(manifest, indent=1).encode(), **files}.items():
                # Networks in int8 barely shrink, and inflating them would slow every start.
                compression = zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(name), data, compression)
    except OSError as error:
        raise DactdError(f"Cannot write {path}: {error.strerror}. Check the directory and its free space.") from error


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """ZIP's checksums are verified here, since CRFsuite crashes on a damaged file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise DactdError(f"{path} unpacks to more than 1 GB, so it is not a dactd model. Check the path.")
            files = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(files.pop(MANIFEST))
        is_newer = manifest["format"] > FORMAT
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DactdError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise _create_damage_error(path) from error
    if is_newer:
        raise DactdError(f"{path} has a newer format than dactd {__version__} reads. Upgrade dactd, or train it again.")
    return manifest, files


def _create_damage_error(path: Path) -> DactdError:
    return DactdError(f"{path} is damaged or is not a dactd model. Copy it again, or recreate it with `dactd train`.")


def load_archive[T](path: Path, build_model: Callable[[str, Mapping[str, bytes]], T]) -> tuple[T, TrainingMetadata]:
    """`build_model` gets the model's name and its files."""
    manifest, files = read_archive(path)
    try:
        trained_with = manifest["trained_with"]
        metadata = TrainingMetadata(trained_with["parser"], trained_with["recognizer"], trained_with["features"])
        if metadata.features != FEATURES:
            raise DactdError(
                f"The model has feature version {metadata.features}, and dactd {__version__} computes version "
                f"{FEATURES}. Upgrade dactd, or train it again."
            )
        return build_model(manifest["model"], files), metadata
    except (KeyError, TypeError, ValueError) as error:
        raise _create_damage_error(path) from error
    except DactdError as error:
        raise DactdError(f"Cannot load {path}. {error}") from error


def _build_classifier(name: str, files: Mapping[str, bytes]) -> Classifier:
    if name not in CLASSIFIERS:
        raise DactdError(f"'{name}' is not a classifier of dactd {__version__}. Upgrade dactd, or train it again.")
    return get_classifier_class(name).from_files(files)


def save_model(path: Path, classifier: Classifier, metadata: TrainingMetadata) -> None:
    write_archive(path, classifier.name, metadata, classifier.to_files())


def load_model(path: Path) -> tuple[Classifier, TrainingMetadata]:
    return load_archive(path, _build_classifier)
