"""The transformers implementation of Parakeet: used for prefix tuning, as a test reference and as a baseline."""

import torch
from transformers import AutoProcessor, ParakeetForTDT

from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.recognizer.parakeet.download import REPOSITORY, REVISION, download_weights
from dactd.utils.filesystem import Cache


class ReferenceParakeet:
    def __init__(self, cache: Cache, dtype: torch.dtype) -> None:
        self.snapshot_directory = download_weights(cache)
        # Reuse the weights that dactd has downloaded.
        hub_options = {"revision": REVISION, "cache_dir": self.snapshot_directory.parents[2]}
        self.processor = AutoProcessor.from_pretrained(REPOSITORY, **hub_options)
        self.model = ParakeetForTDT.from_pretrained(REPOSITORY, dtype=dtype, **hub_options).eval().requires_grad_(False)

    def extract_features(self, samples: FloatArray) -> dict[str, torch.Tensor]:
        return dict(self.processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").to(dtype=self.model.dtype))

    def transcribe(self, samples: FloatArray) -> str:
        with torch.inference_mode():
            token_ids = self.model.generate(**self.extract_features(samples), max_new_tokens=1000).sequences
        return self.processor.batch_decode(token_ids, skip_special_tokens=True)[0]
