"""Labelling inside the caller's process: a file, an array or a typed line."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dactd.audio.pcm import SAMPLE_RATE, FloatArray
from dactd.errors import DactdError
from dactd.events import DialogueAct
from dactd.pipeline.components import PipelineComponents, count_usable_cores, load_components, load_text_components
from dactd.pipeline.text import classify_line
from dactd.settings import Settings, load_settings
from dactd.utils.filesystem import Cache


class Labeller:
    """Loads a pipeline once. The recognizer is loaded on the first audio, so typed text never needs it."""

    def __init__(
        self, pipeline: str | Path | Settings = "default", cache: Cache | None = None, workers: int | None = None
    ) -> None:
        self.settings = pipeline if isinstance(pipeline, Settings) else load_settings(pipeline)
        self.workers = workers or count_usable_cores()
        self._cache = cache or Cache()
        self._executor = ThreadPoolExecutor(self.workers)
        self._text_components = load_text_components(self.settings, self._cache)

    @cached_property
    def components(self) -> PipelineComponents:
        """A single-threaded recognition on each core has more throughput than one that uses all cores."""
        return load_components(self.settings, self._cache, 1, self._text_components)

    def label_text(self, line: str) -> DialogueAct:
        classifier = self._text_components.classifier
        if classifier.needs_audio:
            raise DactdError(f"The model {classifier.name} needs audio. Use another pipeline for typed text.")
        return classify_line(line, self._text_components.parser, classifier)

    def label_blocks(self, blocks: Iterable[FloatArray], whole: bool = False) -> Iterator[DialogueAct]:
        """`blocks` are 16 kHz mono samples, read as needed. It is thread-safe once `components` is loaded."""
        from dactd.pipeline.offline import label_recording

        return label_recording(blocks, self.components, self._executor, self.workers, whole)

    def label_file(self, path: str | Path, whole: bool = False, channel: int | None = None) -> list[DialogueAct]:
        """With `whole`, the file is one sentence. `channel` counts from 1; without it the channels are mixed."""
        from dactd.audio.decoding import read_blocks

        return list(self.label_blocks(read_blocks(Path(path), channel), whole))

    def label_array(self, samples: ArrayLike, rate: float = SAMPLE_RATE, whole: bool = False) -> list[DialogueAct]:
        """`samples` is [sample] or [sample, channel]: floats within ±1, or integers at their type's full scale."""
        from dactd.audio.conversion import convert_array

        return list(self.label_blocks(convert_array(np.asarray(samples), round(rate)), whole))
