import importlib
import io
import os
import shutil
import sys
import zipfile

import pytest

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import FRAME_SAMPLES, SAMPLE_RATE
from dactd.errors import DactdError
from dactd.pipeline.components import load_recognizer
from dactd.recognizer import vosk
from dactd.recognizer.base import ENCODER_FRAME_SAMPLES
from dactd.settings import load_settings
from dactd.utils.filesystem import Cache, get_asset_path
from tests.harness.small_models import build_vosk_model, serve_directory


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return vosk.VoskRecognizer(build_vosk_model(tmp_path_factory))


@pytest.fixture(scope="module")
def speech():
    return read_audio(get_asset_path("demo.flac"))[SAMPLE_RATE // 2 : 2 * SAMPLE_RATE]


def test_words_have_times_from_the_start_of_each_utterance(model, speech):
    words = model.transcribe(speech).words
    times = [time for word in words for time in (word.start, word.end)]
    assert words and times == sorted(times) and times[-1] <= 1.5
    assert model.transcribe(speech).words == words
    assert model.transcribe(speech[:0]).words == ()


def test_stream_decodes_while_fed_and_earlier_hypotheses_change_nothing(model, speech):
    uninterrupted, interrupted = model.open_stream(), model.open_stream()
    for start in range(0, len(speech), FRAME_SAMPLES):
        for stream in (uninterrupted, interrupted):
            stream.push(speech[start : start + FRAME_SAMPLES])
        if start == SAMPLE_RATE // 2:
            interrupted.decode()
    assert uninterrupted.decode(is_provisional=True).words
    assert uninterrupted.decode() == interrupted.decode() == model.transcribe(speech)


def test_stream_decodes_only_what_was_not_discarded(model, speech):
    stream, sample_count = model.open_stream(), 5 * ENCODER_FRAME_SAMPLES
    stream.push(speech)
    stream.discard(1, sample_count)
    assert stream.decode() == model.transcribe(speech[sample_count:])


@pytest.mark.parametrize("damaged", [False, True])
def test_directory_without_a_model_is_refused(tmp_path, damaged):
    if damaged:
        (tmp_path / "final.mdl").write_text("cut short")
    with pytest.raises(DactdError, match="does not hold a complete Vosk model"):
        vosk.VoskRecognizer(tmp_path)


def test_vocabulary_changes_the_identity(model, tmp_path, tmp_path_factory):
    """Or training would reuse the cached words of the old one."""
    directory, linked = tmp_path / "model", tmp_path / "linked"
    shutil.copytree(build_vosk_model(tmp_path_factory), directory, copy_function=os.symlink)
    assert vosk.VoskRecognizer(directory).identity == model.identity
    linked.mkdir()
    (linked / "words.txt").write_text("new words")
    (directory / "more").symlink_to(linked)
    assert vosk.VoskRecognizer(directory).identity != model.identity


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The file that the official address now leads to, and the requests."""
    with serve_directory(tmp_path) as (address, requested_paths):
        monkeypatch.setattr(vosk, "URL", f"{address}/model.zip")
        yield tmp_path / "model.zip", requested_paths


def test_official_model_is_downloaded_once_and_loads(server, tmp_path, tmp_path_factory, model):
    source, settings = build_vosk_model(tmp_path_factory), load_settings("classic").recognizer
    with zipfile.ZipFile(server[0], "w") as archive:
        for path in (path for part in source.iterdir() for path in part.rglob("*")):
            archive.write(path, f"{vosk.OFFICIAL_MODEL}/{path.relative_to(source)}")
    assert load_recognizer(settings, Cache(tmp_path / "cache")).identity == model.identity
    assert (
        vosk.ensure_official_model(Cache(tmp_path / "cache", offline=True)) == tmp_path / "cache" / vosk.OFFICIAL_MODEL
    )
    assert server[1] == ["/model.zip"]


@pytest.mark.parametrize("failure", ["missing", "cut", "altered", "another"])
def test_failed_download_leaves_nothing_behind(server, tmp_path, failure):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(f"{'other' if failure == 'another' else vosk.OFFICIAL_MODEL}/am/final.mdl", "weights")
    if failure != "missing":
        data = buffer.getvalue()
        server[0].write_bytes({"cut": data[:-30], "altered": data.replace(b"weights", b"wrights")}.get(failure, data))
    with pytest.raises(DactdError, match=r"Cannot download Vosk's.*--recognizer-dir"):
        vosk.ensure_official_model(Cache(tmp_path / "cache"))
    assert {path.name for path in (tmp_path / "cache").rglob("*") if path.suffix != ".lock"} == {"downloads"}


def test_url_is_under_the_librarys_model_address():
    library_url = importlib.import_module("vosk").MODEL_PRE_URL
    assert f"{library_url}{vosk.OFFICIAL_MODEL}.zip" == vosk.URL


def test_offline_sends_no_request(server, tmp_path):
    with pytest.raises(DactdError, match=r"--offline forbids.*dactd prepare"):
        vosk.ensure_official_model(Cache(tmp_path / "cache", offline=True))
    assert server[1] == []


def test_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vosk", None)
    with pytest.raises(DactdError, match=r"pip install '.\[vosk\]'"):
        load_recognizer(load_settings("classic").recognizer, Cache(tmp_path, offline=True))
