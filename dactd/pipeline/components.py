"""Loads the components that a pipeline file names, and checks that they are compatible."""

import logging
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dactd.audio.pcm import SAMPLE_RATE
from dactd.classifiers.base import Classifier
from dactd.classifiers.serialization import TrainingMetadata, load_model
from dactd.errors import DactdError
from dactd.features.sentence import build_audio_sentence
from dactd.recognizer.base import Hypothesis, Recognizer
from dactd.settings import ParserSettings, RecognizerSettings, SegmenterSettings, Settings, resolve_model_path
from dactd.syntax.base import Parser
from dactd.utils.cpu_count import read_cpu_quota
from dactd.utils.filesystem import Cache, get_asset_path

if TYPE_CHECKING:
    from dactd.segmenter.endpointer import Endpointer

MAX_USEFUL_THREADS = 4
PREFIX_ASSET = "anchor.npy"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextComponents:
    """All that typed text needs."""

    parser: Parser
    classifier: Classifier
    training_metadata: TrainingMetadata


@dataclass(frozen=True)
class PipelineComponents(TextComponents):
    """Any number of streams and threads share them."""

    segmenter_settings: SegmenterSettings
    recognizer: Recognizer
    endpointer: Endpointer


def count_usable_cores() -> int:
    return math.ceil(min(os.process_cpu_count() or 1, read_cpu_quota()))


def load_recognizer(settings: RecognizerSettings, cache: Cache, thread_count: int | None = None) -> Recognizer:
    """For throughput, pass `thread_count=1` and call the recognizer from one thread on each core."""
    if settings.name == "vosk":
        from dactd.recognizer.vosk import VoskRecognizer, ensure_official_model

        if settings.favour:
            log.warning("Vosk has no contextual biasing, so `favour` under [recognizer] has no effect.")
        return VoskRecognizer(settings.folder or ensure_official_model(cache))
    from dactd.recognizer.parakeet.download import ensure_exported_model
    from dactd.recognizer.parakeet.model import ParakeetRecognizer

    thread_count = thread_count or settings.threads or min(count_usable_cores(), MAX_USEFUL_THREADS)
    model_directory = ensure_exported_model(cache, settings.folder)
    return ParakeetRecognizer(model_directory, get_asset_path(PREFIX_ASSET), thread_count, settings.favour)


def load_parser(settings: ParserSettings, cache: Cache) -> Parser:
    if settings.name == "stanza":
        from dactd.syntax.stanza import StanzaParser, ensure_official_model

        return StanzaParser(settings.model or ensure_official_model(cache))
    from dactd.syntax.udpipe import UDPipeParser

    return UDPipeParser(settings.model or resolve_model_path("czech"))


def check_parser(model_path: Path, metadata: TrainingMetadata, parser: Parser) -> None:
    if metadata.parser != parser.identity:
        message = "%s was trained with the parser %s, and now runs with %s."
        log.warning(message, model_path.name, metadata.parser, parser.identity)


def check_recognizer(
    model_path: Path, has_encoder_weights: bool, metadata: TrainingMetadata, recognizer: Recognizer
) -> None:
    if metadata.recognizer in (None, recognizer.identity):
        return
    if has_encoder_weights and recognizer.has_hidden_states:
        raise DactdError(
            f"{model_path} was trained on the hidden states of {metadata.recognizer}, which differ from those of "
            f"{recognizer.identity}. Train it again with this pipeline."
        )
    log.warning(
        "%s was trained with %s, and now runs with %s.", model_path.name, metadata.recognizer, recognizer.identity
    )


def load_text_components(settings: Settings, cache: Cache) -> TextComponents:
    classifier, metadata = load_model(settings.classifier.model)
    parser = load_parser(settings.parser, cache)
    check_parser(settings.classifier.model, metadata, parser)
    return TextComponents(parser, classifier, metadata)


def load_components(
    settings: Settings, cache: Cache, thread_count: int | None = None, text: TextComponents | None = None
) -> PipelineComponents:
    """`thread_count` is the recognizer's, and `text` the text components if they are loaded already."""
    from dactd.segmenter.endpointer import load_endpointer

    text = text or load_text_components(settings, cache)
    recognizer = load_recognizer(settings.recognizer, cache, thread_count)
    check_recognizer(settings.classifier.model, text.classifier.has_encoder_weights, text.training_metadata, recognizer)
    endpointer_path = settings.segmenter.model or resolve_model_path("judge")
    endpointer, endpointer_metadata = load_endpointer(endpointer_path)
    if recognizer.has_hidden_states:  # the endpointer is trained for other recognizers too
        check_recognizer(endpointer_path, True, endpointer_metadata, recognizer)
    # The classifier loads its audio-only networks on first use, which must not delay the first sentence.
    text.classifier.predict(build_audio_sentence(Hypothesis(()), np.zeros(SAMPLE_RATE, np.float32), text.parser))
    return PipelineComponents(
        text.parser, text.classifier, text.training_metadata, settings.segmenter, recognizer, endpointer
    )
