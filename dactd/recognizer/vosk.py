"""Vosk behind the Recognizer protocol. It decodes while the speech arrives."""

import json
import zipfile
from pathlib import Path
from typing import Any

from dactd.audio.pcm import SAMPLE_RATE, FloatArray, to_pcm
from dactd.errors import DactdError, import_extra
from dactd.recognizer.base import Hypothesis, Word
from dactd.utils.download import download_file, ensure_directory, report_download
from dactd.utils.filesystem import Cache, compute_directory_checksum

OFFICIAL_MODEL = "vosk-model-small-cs-0.4-rhasspy"
URL = f"https://alphacephei.com/vosk/models/{OFFICIAL_MODEL}.zip"

SAMPLE_BYTES = 2
CHUNK_BYTES = SAMPLE_RATE // 5 * SAMPLE_BYTES  # constant, so that the words do not depend on how the audio arrived


def ensure_official_model(cache: Cache) -> Path:
    import_extra("vosk", "vosk")

    def build(output_directory: Path) -> None:
        with report_download(cache, "Vosk's Czech model (44 MB, MIT)", "name a copy with --recognizer-dir"):
            archive_path = download_file(URL, cache.download_directory / f"{OFFICIAL_MODEL}.zip", checksum=None)
            try:
                with zipfile.ZipFile(archive_path) as archive:
                    archive.extractall(output_directory)  # which verifies each file's CRC
            finally:
                archive_path.unlink()
            for path in (output_directory / OFFICIAL_MODEL).iterdir():
                path.move_into(output_directory)
            (output_directory / OFFICIAL_MODEL).rmdir()

    return ensure_directory(cache.folder / OFFICIAL_MODEL, build)


class VoskRecognizer:
    has_hidden_states = is_incremental = False

    def __init__(self, directory: Path) -> None:
        self._vosk = import_extra("vosk", "vosk")
        self._vosk.SetLogLevel(-1)
        message = (
            f"{directory} does not hold a complete Vosk model. Name the unpacked directory that has final.mdl; "
            "if dactd downloaded this one, delete it and run `dactd prepare`."
        )
        if not any((directory / name).is_file() for name in ("am/final.mdl", "final.mdl")):  # Vosk reads both layouts
            raise DactdError(message)
        try:
            self._model = self._vosk.Model(str(directory))
        except Exception as error:  # Vosk raises nothing more specific
            raise DactdError(message) from error
        self.identity = self.version = f"vosk-{compute_directory_checksum(directory)[:8]}"

    def create_decoder(self) -> KaldiDecoder:
        return KaldiDecoder(self._vosk.KaldiRecognizer(self._model, SAMPLE_RATE))

    def open_stream(self) -> VoskRecognitionStream:
        return VoskRecognitionStream(self)

    def transcribe(self, samples: FloatArray) -> Hypothesis:
        return Hypothesis(self.create_decoder().finish(to_pcm(samples)))


class KaldiDecoder:
    """One pass over an utterance, from its first sample."""

    def __init__(self, kaldi: Any) -> None:
        self._kaldi = kaldi
        self._kaldi.SetWords(True)
        self.byte_count = 0  # decoded so far

    def decode_chunk(self, pcm: bytes | bytearray) -> None:
        chunk = bytes(pcm[self.byte_count : self.byte_count + CHUNK_BYTES])
        self._kaldi.AcceptWaveform(chunk)  # its own endpoints are ignored, so one result holds everything
        self.byte_count += len(chunk)

    def get_partial_words(self) -> tuple[Word, ...]:
        """Vosk has no times for them yet, so they divide the audio evenly."""
        words = json.loads(self._kaldi.PartialResult())["partial"].split()
        seconds = self.byte_count / SAMPLE_BYTES / SAMPLE_RATE / max(len(words), 1)
        return tuple(Word(word, index * seconds, (index + 1) * seconds) for index, word in enumerate(words))

    def finish(self, pcm: bytes | bytearray) -> tuple[Word, ...]:
        """Only this flushes the last word, and the decoder cannot continue after it."""
        while self.byte_count < len(pcm):
            self.decode_chunk(pcm)
        words = json.loads(self._kaldi.FinalResult()).get("result", [])
        return tuple(Word(word["word"], word["start"], word["end"], word["conf"]) for word in words)


class VoskRecognitionStream:
    """After a final hypothesis, a new decoder catches up from the start, a chunk for each pushed frame."""

    def __init__(self, recognizer: VoskRecognizer) -> None:
        self._recognizer, self._pcm = recognizer, bytearray()
        self._decoder: KaldiDecoder | None = None
        self._final_byte_count = 0  # that the latest final hypothesis covered

    def push(self, samples: FloatArray) -> None:
        self._pcm += to_pcm(samples)
        # Most final hypotheses end the utterance, so catching up starts only when more audio has followed.
        if len(self._pcm) >= self._final_byte_count + CHUNK_BYTES:
            self._decoder = self._decoder or self._recognizer.create_decoder()
            if self._decoder.byte_count + CHUNK_BYTES <= len(self._pcm):
                self._decoder.decode_chunk(self._pcm)

    def decode(self, is_provisional: bool = False) -> Hypothesis:
        if is_provisional:
            is_current = self._decoder and self._decoder.byte_count > self._final_byte_count
            return Hypothesis(self._decoder.get_partial_words() if self._decoder and is_current else ())
        decoder, self._decoder = self._decoder or self._recognizer.create_decoder(), None
        self._final_byte_count = len(self._pcm)
        return Hypothesis(decoder.finish(self._pcm))

    def discard(self, word_count: int, sample_count: int) -> None:
        if sample_count:
            del self._pcm[: sample_count * SAMPLE_BYTES]
            self._decoder, self._final_byte_count = None, len(self._pcm)
