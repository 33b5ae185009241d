import hashlib
import json
import shutil
import sys

import pytest
import stanza
from stanza.resources.default_packages import default_pretrains, default_treebanks

from dactd.errors import DactdError
from dactd.pipeline.components import load_parser
from dactd.settings import load_settings
from dactd.syntax.stanza import MAX_WORDS, MODEL_FILENAMES, PACKAGE, StanzaParser, ensure_official_model
from dactd.utils.filesystem import Cache
from tests.harness.small_models import build_stanza_model, serve_directory

FORMS = ["chtěl", "bych", "abys", "jel", "v", "8:30"]


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    return StanzaParser(build_stanza_model(tmp_path_factory))


def test_each_word_gets_one_token_in_one_tree(parser):
    tokens = parser.parse(FORMS)
    assert [token.form for token in tokens] == FORMS
    assert [token.head for token in tokens].count(0) == 1
    assert all(token.xpos and token.relation and 0 <= token.head <= len(FORMS) for token in tokens)


def test_a_long_sentence_is_parsed_in_chunks(parser):
    tail = parser.parse(["vlak"] * MAX_WORDS + FORMS)[MAX_WORDS:]
    assert [token.head for token in tail] == [token.head and token.head + MAX_WORDS for token in parser.parse(FORMS)]


@pytest.mark.parametrize("corrupt_file", ["resources.json", "parser.pt"])
def test_a_corrupt_model_raises_a_one_line_error(tmp_path, tmp_path_factory, corrupt_file):
    directory = shutil.copytree(build_stanza_model(tmp_path_factory), tmp_path / "model")
    (directory / corrupt_file).write_text("truncated")
    with pytest.raises(DactdError, match=r"^Cannot load a Czech Stanza model from .*\[parser\].*$"):
        StanzaParser(directory)


def test_the_package_is_the_librarys_czech_default():
    assert default_treebanks["cs"] == PACKAGE


def write_package(directory, source_directory, package):
    """Lay out the small model as Stanford publishes a package, and return the Czech entry of the resource list."""
    model, vectors = f"{package}_nocharlm", default_pretrains["cs"]
    contents = {
        (processor, model): (source_directory / name).read_bytes() for processor, name in MODEL_FILENAMES.items()
    }
    contents |= {("tokenize", model): b"unused", ("pretrain", vectors): b"unused"}
    processors = ("tokenize", *MODEL_FILENAMES)
    packages = {name: dict.fromkeys(processors, f"{name}_nocharlm") for name in ("cac", "pdtc", package)}
    czech = {"lang_name": "Czech", "packages": packages}
    for (processor, name), content in contents.items():
        (directory / processor).mkdir(parents=True)
        (directory / processor / f"{name}.pt").write_bytes(content)
        czech[processor] = {name: {"md5": hashlib.md5(content).hexdigest()}}
    czech["depparse"][model]["dependencies"] = [{"model": "pretrain", "package": vectors}]
    return czech


@pytest.mark.parametrize("package", ["pdt", "pdtc", "fictree"])
def test_a_directory_that_stanza_downloaded_loads(tmp_path, tmp_path_factory, parser, package):
    czech = write_package(tmp_path / "cs", build_stanza_model(tmp_path_factory), package)
    (tmp_path / "resources.json").write_text(json.dumps({"cs": czech}))
    assert StanzaParser(tmp_path).identity == parser.identity


@pytest.fixture
def model_server(tmp_path, tmp_path_factory, monkeypatch):
    """The directory of the served models, and the requested paths."""
    root, version = tmp_path / "server", stanza.__resources_version__
    directory = root / f"stanfordnlp/stanza-cs/resolve/v{version}/models"
    czech = write_package(directory, build_stanza_model(tmp_path_factory), default_treebanks["cs"])
    url = "https://huggingface.co/stanfordnlp/stanza-{lang}/resolve/v{resources_version}/models/{filename}"
    (root / f"resources_{version}.json").write_text(json.dumps({"cs": czech, "url": url}))
    with serve_directory(root) as (server_url, requested_paths):
        monkeypatch.setattr("stanza.resources.common.DEFAULT_RESOURCES_URL", server_url)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server_url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        yield directory, requested_paths


def test_the_official_model_is_downloaded_once_and_loads(model_server, tmp_path, parser):
    settings, cache = load_settings("classic").parser, tmp_path / "cache"
    with pytest.raises(DactdError, match="--offline forbids"):
        load_parser(settings, Cache(cache, offline=True))
    assert model_server[1] == []
    assert load_parser(settings, Cache(cache)).parse(FORMS) == parser.parse(FORMS)
    request_count = len(model_server[1])
    assert load_parser(settings, Cache(cache)).identity == parser.identity
    assert len(model_server[1]) == request_count
    assert (ensure_official_model(Cache(cache)) / "cs/pretrain/conll17.pt").exists()
    assert not any((cache / "downloads").iterdir()) and not (tmp_path / "hub").exists()


def test_after_a_wrong_checksum_the_verified_files_are_not_downloaded_again(model_server, tmp_path):
    path, cache = model_server[0] / "depparse/pdtc_nocharlm.pt", Cache(tmp_path / "cache")
    content = path.read_bytes()
    path.write_text("truncated")
    with pytest.raises(DactdError, match=r"Cannot download Stanza's.*md5"):
        ensure_official_model(cache)
    assert [path.name for path in cache.folder.iterdir() if path.is_dir()] == ["downloads"]
    path.write_bytes(content)
    ensure_official_model(cache)
    assert sum("/pos/" in request for request in model_server[1]) == 1


def test_missing_extra_error_includes_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    with pytest.raises(DactdError, match=r"pip install '.\[stanza\]'"):
        load_parser(load_settings("classic").parser, Cache(tmp_path, offline=True))
