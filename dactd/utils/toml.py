"""Reads and validates user-written TOML files."""

import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from dactd.errors import DactdError, format_suggestion

MAX_FILE_BYTES = 2**20
TYPE_DESCRIPTIONS = {
    int: "an integer",
    float: "a number",
    str: "a quoted string",
    list[str]: "a list of quoted strings",
}


class Range(NamedTuple):
    """Inclusive bounds of a number, for use in `Annotated`."""

    minimum: float
    maximum: float


def read_toml(path: Path, file_type: str, hint: str = "Check the path.") -> dict[str, Any]:
    """`file_type` names the file in error messages, and `hint` is appended if it cannot be opened."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise DactdError(f"The {file_type} {path} is larger than 1 MB. Check the path.")
        return tomllib.loads(text)
    except OSError as error:
        raise DactdError(f"Cannot read the {file_type} {path}: {error.strerror}. {hint}") from error
    except UnicodeDecodeError as error:
        raise DactdError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise DactdError(f"{path} is not valid TOML: {error}. Correct that line.") from error


def validate_toml(path: Path, value: Any, schema: Any, name: str = "") -> Any:
    """Return `value`, which was read from `path` under the dotted key `name`, converted to the types of `schema`.

    The schema of a table is a dataclass, a dict from keys to schemas, or `dict[str, schema]`. Every key is optional.
    """
    key_schemas = _get_key_schemas(schema)
    if not key_schemas and get_origin(schema) is not dict:
        return _convert_value(path, value, schema, name)
    if not isinstance(value, dict):
        raise DactdError(f"{path}: {name} is {value!r}. Write a table, such as {{ key = 0.5 }}.")
    key_schemas = key_schemas or dict.fromkeys(value, get_args(schema)[1])
    prefix = f"{name}." if name else ""
    for key in value:
        if key not in key_schemas:
            section = next((section for section, child in key_schemas.items() if key in _get_key_schemas(child)), None)
            hint = f"Put it under [{prefix}{section}]." if section else format_suggestion(key.lower(), key_schemas)
            raise DactdError(f"{path}: {name or 'the file'} has no key {key!r}. {hint}")
    return {key: validate_toml(path, item, key_schemas[key], prefix + key) for key, item in value.items()}


def _get_key_schemas(schema: Any) -> dict[str, Any]:
    if is_dataclass(schema):
        return {field.name: field.type for field in fields(schema)}
    return schema if isinstance(schema, dict) else {}


def _convert_value(path: Path, value: Any, schema: Any, name: str) -> Any:
    import msgspec  # a module-level import would slow down the start of every command

    if get_origin(schema) is Annotated:
        number_type, (minimum, maximum) = get_args(schema)
        schema = Annotated[number_type, msgspec.Meta(ge=minimum, le=maximum)]
        hint = f"Write {TYPE_DESCRIPTIONS[number_type]} from {minimum} to {maximum}, without quotes."
    elif get_origin(schema) is Literal:
        hint = format_suggestion(str(value), get_args(schema))
    else:
        schema = str if schema in (Path, Path | None) else schema
        hint = f"Write {TYPE_DESCRIPTIONS[schema]}."
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        raise DactdError(f"{path}: {name} is {value!r}. {hint}") from error
