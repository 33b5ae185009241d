"""Pipeline files. The field names are the TOML keys, which `pipelines/default.toml` documents."""

from dataclasses import dataclass, fields
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from dactd.errors import DactdError
from dactd.utils.filesystem import get_asset_path
from dactd.utils.toml import Range, read_toml, validate_toml

SHIPPED_PIPELINES = ("default", "classic")
SHIPPED_MODELS = {"czech": "czech.udpipe", "fused": "fused.dactd", "classic": "classic.dactd", "judge": "judge.dactd"}
MODEL_KEYS = {"recognizer": "folder", "parser": "model"}  # not inherited when the `name` of the section changes


@dataclass(frozen=True)
class SegmenterSettings:
    vad_mode: Annotated[int, Range(0, 3)]
    noise_margin_db: Annotated[float, Range(0, 40)]
    pre_roll: Annotated[float, Range(0, 1)]
    min_pause: Annotated[float, Range(0.06, 3)]
    max_pause: Annotated[float, Range(0.06, 3)]
    max_sentence: Annotated[float, Range(3, 25)]
    model: Path | None


@dataclass(frozen=True)
class RecognizerSettings:
    name: Literal["parakeet", "vosk"]
    folder: Path | None
    threads: Annotated[int, Range(0, 64)]
    favour: list[str]


@dataclass(frozen=True)
class ParserSettings:
    name: Literal["udpipe", "stanza"]
    model: Path | None  # None selects the parser's default model


@dataclass(frozen=True)
class ClassifierSettings:
    model: Path


@dataclass(frozen=True)
class Settings:
    segmenter: SegmenterSettings
    recognizer: RecognizerSettings
    parser: ParserSettings
    classifier: ClassifierSettings


SECTIONS: dict[str, Any] = {field.name: field.type for field in fields(Settings)}


def resolve_model_path(name: str, directory: Path = Path()) -> Path:
    """`name` is a key of SHIPPED_MODELS, or a path relative to `directory`."""
    return get_asset_path(SHIPPED_MODELS[name]) if name in SHIPPED_MODELS else directory / Path(name).expanduser()


def load_settings(pipeline: str | Path = "default", recognizer_directory: Path | None = None) -> Settings:
    tables = _load_tables(_resolve_pipeline_path(str(pipeline)))
    if recognizer_directory:
        tables["recognizer"]["folder"] = recognizer_directory
    min_pause, max_pause = tables["segmenter"]["min_pause"], tables["segmenter"]["max_pause"]
    if min_pause > max_pause:
        raise DactdError(
            f"{pipeline}: segmenter.min_pause ({min_pause}) is above segmenter.max_pause ({max_pause}). "
            "Lower min_pause or raise max_pause."
        )
    if not tables["classifier"]["model"]:
        raise DactdError(f"{pipeline}: classifier.model is empty. Name a model, or omit the key.")
    return Settings(**{name: section_class(**tables[name]) for name, section_class in SECTIONS.items()})


def _resolve_pipeline_path(pipeline: str, directory: Path = Path()) -> Path:
    if pipeline in SHIPPED_PIPELINES:
        return Path(str(resources.files("dactd.pipelines") / f"{pipeline}.toml"))
    return directory / Path(pipeline).expanduser()


def _load_tables(path: Path, descendants: tuple[Path, ...] = ()) -> dict[str, dict[str, Any]]:
    """Return the tables of `path` merged over those of the files that it extends."""
    if path.resolve() in descendants:
        raise DactdError(f"{path} extends itself. Make one file of the chain extend 'default'.")
    overrides = read_toml(path, "pipeline", f"Name a TOML file, {' or '.join(SHIPPED_PIPELINES)}.")
    # The values are used unconverted: batch fingerprints hash their repr, in which 2 and 2.0 differ.
    validate_toml(path, overrides, SECTIONS | {"extends": str})
    parent_path = _resolve_pipeline_path(overrides.pop("extends", "default"), path.parent)
    is_root = path == _resolve_pipeline_path("default")
    tables = {name: {} for name in SECTIONS} if is_root else _load_tables(parent_path, (*descendants, path.resolve()))
    for name, table in overrides.items():
        if name in MODEL_KEYS and table.get("name") not in (None, tables[name].get("name")):
            tables[name][MODEL_KEYS[name]] = None
        tables[name] |= {key: _resolve_value(key, value, path.parent) for key, value in table.items()}
    return tables


def _resolve_value(key: str, value: Any, directory: Path) -> Any:
    if key == "model":
        return resolve_model_path(value, directory) if value else None
    if key == "folder":
        return directory / Path(value).expanduser() if value else None
    return value
