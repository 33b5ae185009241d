"""Stanza behind the Parser protocol."""

import importlib
import json
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

from dactd.download import Checksum, download_file, ensure_directory, report_download
from dactd.errors import DactdError, import_extra
from dactd.files import Cache, checksum
from dactd.syntax import Token

PACKAGE = "pdtc"  # named, because the library's default changes between releases
PREVIOUS_PACKAGE = "pdt"  # in directories that Stanza downloaded before 1.15
RESOURCES = "resources.json"
PROCESSORS = "tokenize,pos,lemma,depparse"
OWN_MODELS = {"pos": "tagger.pt", "lemma": "lemmatizer.pt", "depparse": "parser.pt"}
MAX_WORDS = 100  # at once, since the parser scores every pair of words


def official_folder(cache: Cache) -> Path:
    import_extra("stanza", "stanza")
    common = importlib.import_module("stanza.resources.common")
    name = f"stanza-{common.DEFAULT_RESOURCES_VERSION}-cs-{PACKAGE}"

    def build(output_directory: Path) -> None:
        description = "Stanza's Czech model (non-commercial: CC BY-NC-SA 4.0)"
        with report_download(cache, description, "name a folder as `model` under [parser]"):
            download_directory = cache.download_directory / name
            for path in _download_package(common, download_directory):
                destination = output_directory / path.relative_to(download_directory)
                destination.parent.mkdir(parents=True, exist_ok=True)
                path.move(destination)
            shutil.rmtree(download_directory)

    return ensure_directory(cache.folder / name, build)


def _download_package(common: ModuleType, directory: Path) -> list[Path]:
    """`stanza.download` has no timeout, does not resume, and stores a second copy in Hugging Face's cache."""
    from huggingface_hub.constants import ENDPOINT

    version = common.DEFAULT_RESOURCES_VERSION
    (directory / RESOURCES).unlink(missing_ok=True)  # it has no checksum, and changes with the models
    paths = [download_file(f"{common.DEFAULT_RESOURCES_URL}/resources_{version}.json", directory / RESOURCES, None)]
    resources = json.loads(paths[0].read_bytes())
    if PACKAGE not in resources["cs"]["packages"]:
        raise ValueError(f"Stanza's list has no package '{PACKAGE}'")
    # The text is pretokenized, so the tokenizer's models are never read.
    processors = common.maintain_processor_list(resources, "cs", None, dict.fromkeys(OWN_MODELS, PACKAGE))
    url_template = common.expand_model_url(resources, common.DEFAULT_MODEL_URL)
    url_template = url_template.replace("https://huggingface.co", ENDPOINT)
    for processor, model in common.flatten_processor_list(common.add_dependencies(resources, "cs", processors)):
        entry, filename = resources["cs"][processor][model], f"{processor}/{model}.pt"
        digests = tuple(entry[key] for key in ("md5", "alternate_md5") if key in entry)
        url = url_template.format(resources_version=version, lang="cs", filename=filename)
        paths.append(download_file(url, directory / "cs" / filename, Checksum("md5", digests)))
    return paths


def _find_package(directory: Path) -> str:
    """The Czech package whose models `directory` holds. Its `resources.json` lists those that it lacks too."""
    packages: dict[str, Any] = json.loads((directory / RESOURCES).read_bytes())["cs"].get("packages", {})
    for package in (PACKAGE, PREVIOUS_PACKAGE, *packages):
        if package in packages and all(
            (directory / name).exists() or (directory / "cs" / step / f"{packages[package].get(step)}.pt").exists()
            for step, name in OWN_MODELS.items()
        ):
            return package
    return PACKAGE


class Stanza:
    """`folder` holds `resources.json`, and either `cs/` as Stanza downloads it or the files of OWN_MODELS."""

    def __init__(self, folder: Path) -> None:
        stanza = import_extra("stanza", "stanza")
        own = {
            f"{step}_model_path": str(folder / name) for step, name in OWN_MODELS.items() if (folder / name).exists()
        }
        try:
            self._pipeline = stanza.Pipeline(
                "cs",
                dir=str(folder),
                package=_find_package(folder),
                processors=PROCESSORS,
                tokenize_pretokenized=True,  # which also keeps `abych` and its kind as one word
                download_method=None,
                use_gpu=False,
                verbose=False,
                **own,
            )
            paths = [Path(self._pipeline.config[f"{step}_model_path"]) for step in OWN_MODELS]
        except Exception as error:  # whatever torch makes of a damaged file
            reason = str(error).partition("\n")[0].partition(". ")[0]
            raise DactdError(
                f"Cannot load a Czech Stanza model from {folder}: {reason}. "
                "Check `model` under [parser]; if dactd downloaded the folder, delete it and run `dactd prepare`."
            ) from error
        self.identity = f"stanza-{xxhash.xxh3_64_hexdigest(''.join(map(checksum, paths)).encode())[:8]}"
        self._lock = threading.Lock()

    def parse(self, forms: Sequence[str]) -> tuple[Token, ...]:
        return tuple(token for first in range(0, len(forms), MAX_WORDS) for token in self._parse_from(forms, first))

    def _parse_from(self, forms: Sequence[str], first: int) -> Iterator[Token]:
        part = list(forms[first : first + MAX_WORDS])
        with self._lock:
            words = self._pipeline([part]).sentences[0].words
        for form, word in zip(part, words, strict=True):
            head = word.head + first if word.head else 0
            yield Token(form, (word.lemma or form).lower(), word.xpos or "", head, word.deprel.partition(":")[0])
