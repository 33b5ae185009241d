"""A disk cache of recognition results, keyed by the samples and the recognizer's configuration."""

import contextlib
import json
import zipfile
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import xxhash

from dactd.audio.pcm import FloatArray
from dactd.classifiers.base import Array, pack_arrays
from dactd.errors import DactdError
from dactd.recognizer.base import Hypothesis, Recognizer, Word
from dactd.utils.filesystem import Cache, atomic_write

FORMAT = 1
DIRECTORY_NAME = "recognitions"


class AsrCache:
    """Hidden states are large, so they are stored only on request, as float16."""

    def __init__(self, cache: Cache, recognizer: Recognizer, hotwords: Sequence[str] = ()) -> None:
        self.directory = cache.folder / DIRECTORY_NAME
        self._recognizer = recognizer
        self._key_prefix = json.dumps([FORMAT, recognizer.version, list(hotwords)]).encode()
        try:
            self.directory.mkdir(0o700, parents=True, exist_ok=True)
            self.directory.chmod(0o700)  # the entries contain transcripts
        except OSError as error:
            raise DactdError(
                f"Cannot use {self.directory}: {error.strerror}. Choose another directory with --cache."
            ) from error

    def recognize(self, samples: FloatArray, with_hidden_states: bool) -> Hypothesis:
        path = self.directory / f"{xxhash.xxh3_128_hexdigest(self._key_prefix + samples.tobytes())}.npz"
        # An entry that is missing, is corrupt or lacks the requested hidden states is recomputed.
        with contextlib.suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return _read_entry(path, with_hidden_states)
        hypothesis = self._recognizer.transcribe(samples)
        words = json.dumps([astuple(word) for word in hypothesis.words], default=float).encode()
        arrays: dict[str, Array] = {"words": np.frombuffer(words, np.uint8)}
        if with_hidden_states:
            arrays["states"] = np.array(
                [] if hypothesis.hidden_states is None else hypothesis.hidden_states, np.float16
            )
        with atomic_write(path) as temporary_path:
            temporary_path.touch(0o600)
            temporary_path.write_bytes(pack_arrays(arrays))
        return _read_entry(path, with_hidden_states)


def _read_entry(path: Path, with_hidden_states: bool) -> Hypothesis:
    with path.open("rb") as file, np.load(file) as arrays:
        words = [Word(*fields) for fields in json.loads(arrays["words"].tobytes())]
        hidden_states = arrays["states"].astype(np.float32) if with_hidden_states else np.empty(0, np.float32)
    for index, word in enumerate(words):
        if word.punctuation_log_probs:  # JSON has no tuples
            words[index] = replace(word, punctuation_log_probs=tuple(word.punctuation_log_probs))
    return Hypothesis(tuple(words), hidden_states if len(hidden_states) else None)
