"""Building examples from corpus rows: audio segments, words and the ASR cache."""

import stat
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from dactd.audio.decoding import read_audio
from dactd.audio.pcm import SAMPLE_RATE
from dactd.dataset.audio_segments import read_audio_segments
from dactd.dataset.corpus import read_corpus
from dactd.errors import DactdError
from dactd.features.fusion import pool_hidden_states
from dactd.pipeline.components import load_recognizer
from dactd.settings import load_settings
from dactd.training.asr_cache import AsrCache
from dactd.training.example_builder import ExampleBuilder, FeatureRequirements
from dactd.utils.filesystem import Cache, get_asset_path

RAMP = np.linspace(0, 1, 5 * SAMPLE_RATE, dtype=np.float32)


def write_corpus(tmp_path, text):
    soundfile.write(tmp_path / "ramp.wav", np.stack([RAMP, -RAMP], axis=1), SAMPLE_RATE, "FLOAT")
    (tmp_path / "corpus.csv").write_text(text)
    return read_corpus(tmp_path / "corpus.csv")


def test_unordered_and_overlapping_segments_are_read_from_their_channel(tmp_path):
    spans = [(3.25, 4), (0.1, 3.5), (0.2, 0.3), (4.5, 5.2), (4, "")]
    corpus = write_corpus(
        tmp_path, "audio,act,channel,start,end\n" + "".join(f"ramp.wav,S,2,{a},{b}\n" for a, b in spans)
    )
    clips = {row.number: samples for row, samples in read_audio_segments(corpus, corpus.rows)}
    for row_number, (start, end) in enumerate(spans, 2):
        assert np.array_equal(clips[row_number], -RAMP[round(start * SAMPLE_RATE) : round((end or 5) * SAMPLE_RATE)])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("ramp.wav,S,,6,7", "ends at 5.00 s"),
        ("ramp.wav,S,,4,9", "ends at 5.00 s"),
        ("ramp.wav,S,3,,", "no channel 3"),
        ("corpus.csv,S,,,", "not audio"),
    ],
)
def test_audio_error_includes_the_row_number(tmp_path, row, message):
    corpus = write_corpus(tmp_path, f"audio,act,channel,start,end,text\nramp.wav,S,,,,ano\n{row},ano")
    with pytest.raises(DactdError, match=f"row 3: .*{message}"):
        ExampleBuilder(
            corpus, FeatureRequirements(prosody=True), load_settings(), Cache(tmp_path, offline=True)
        ).build_examples()


def test_only_text_rows_keep_punctuation_and_no_recognizer_is_loaded(tmp_path):
    corpus = write_corpus(tmp_path, "audio,act,text\nramp.wav,Y,Jede to?\n,Y,Jede to?")
    builder = ExampleBuilder(corpus, FeatureRequirements(prosody=True), load_settings(), Cache(tmp_path, offline=True))
    audio_sentence, text_sentence = (example.sentence for example in builder.build_examples())
    assert (audio_sentence.words[-1].mark, text_sentence.words[-1].mark) == ("", "?")
    assert audio_sentence.forms == text_sentence.forms == ["jede", "to"]
    assert (audio_sentence.prosody is None, text_sentence.prosody is None, builder.training_metadata.recognizer) == (
        False,
        True,
        None,
    )


@pytest.fixture(scope="module")
def parakeet():
    return load_recognizer(load_settings().recognizer, Cache())


@pytest.fixture(scope="module")
def speech():
    return read_audio(get_asset_path("demo.flac"))[: 3 * SAMPLE_RATE]


def test_asr_cache_is_private_and_recomputes_corrupt_entries(tmp_path, parakeet, speech):
    asr_cache, uncached = AsrCache(Cache(tmp_path), parakeet), parakeet.transcribe(speech)
    assert uncached.words and asr_cache.recognize(speech, False) == replace(uncached, hidden_states=None)
    (entry,) = asr_cache.directory.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (asr_cache.directory, entry)] == [0o700, 0o600]
    modification_time = entry.stat().st_mtime_ns
    assert asr_cache.recognize(speech.copy(), False).words == uncached.words
    assert entry.stat().st_mtime_ns == modification_time
    entry.write_bytes(entry.read_bytes()[:100])
    assert asr_cache.recognize(speech, False).words == uncached.words
    assert np.allclose(asr_cache.recognize(speech, True).hidden_states, uncached.hidden_states, rtol=1e-3, atol=1e-4)


def test_reference_words_inherit_the_recognized_time_span(tmp_path, speech):
    """Otherwise `fused` would pool hidden states from before the sentence."""
    soundfile.write(tmp_path / "speech.wav", speech, SAMPLE_RATE)
    corpus = write_corpus(tmp_path, "audio,act,text\nspeech.wav,Y,Jede to dnes?")
    reference, recognized = (
        ExampleBuilder(corpus, FeatureRequirements(words, hidden_states=True), load_settings(), Cache())
        .build_examples()[0]
        .sentence
        for words in ("reference", "recognized")
    )
    assert [word.word + word.mark for word in reference.words] == ["Jede", "to", "dnes"]
    assert np.array_equal(
        pool_hidden_states(reference.hidden_states, reference.words),
        pool_hidden_states(recognized.hidden_states, recognized.words),
    )
    assert reference.words[-1].punctuation_log_probs == recognized.words[-1].punctuation_log_probs


def test_asr_cache_key_depends_on_audio_and_hotwords(tmp_path, parakeet, speech):
    for samples, hotwords in (
        (speech[:SAMPLE_RATE], []),
        (speech[1:SAMPLE_RATE], []),
        (speech[:SAMPLE_RATE], ["Písek"]),
    ):
        AsrCache(Cache(tmp_path), parakeet, hotwords).recognize(samples, False)
    assert len(list((tmp_path / "recognitions").iterdir())) == 3


def test_asr_cache_key_depends_on_the_version(tmp_path, parakeet, speech, monkeypatch):
    for version in ("1", "2"):
        monkeypatch.setattr(parakeet, "version", version)
        AsrCache(Cache(tmp_path), parakeet).recognize(speech[:SAMPLE_RATE], False)
    assert len(list((tmp_path / "recognitions").iterdir())) == 2
