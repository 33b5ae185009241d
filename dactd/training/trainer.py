"""Trains a new classifier on a corpus, or fine-tunes a stored one. `save_model` writes either result."""

import logging
from dataclasses import replace
from pathlib import Path

from dactd.classifiers.base import Classifier, SupportsFineTuning
from dactd.classifiers.crf import Decision
from dactd.classifiers.serialization import TrainingMetadata, load_model
from dactd.dataset.corpus import Corpus
from dactd.errors import DactdError, UsageError
from dactd.settings import Settings, resolve_model_path
from dactd.training.classifier_spec import ClassifierSpec
from dactd.training.example_builder import ExampleBuilder, FeatureRequirements, WordSource, check_audio
from dactd.training.splits import fit_final_model
from dactd.utils.filesystem import Cache

log = logging.getLogger(__name__)


def _get_requirements(corpus: Corpus, model_class: type[Classifier], words: WordSource | None) -> FeatureRequirements:
    # `fused` uses the recognizer's punctuation and word times, so it defaults to the same input as in serving.
    words = words or (
        "recognized" if model_class.uses_states and any(row.audio for row in corpus.rows) else "reference"
    )
    check_audio(corpus, [model_class], words)
    return FeatureRequirements.from_classifiers([model_class], words)


def train_classifier(
    corpus: Corpus,
    model_name: str,
    *,
    decision: Decision = "bayes",
    words: WordSource | None = None,
    seed: int = 0,
    jobs: int | None = None,
    settings: Settings | None = None,
    cache: Cache | None = None,
) -> tuple[Classifier, TrainingMetadata]:
    """The keyword parameters and their defaults are the options of `dactd train --model`."""
    classifier = ClassifierSpec(model_name, decision).create_classifier()
    if len({row.acts for row in corpus.rows}) < 2:
        raise DactdError(f"Every row of {corpus.path} has the same act. Add rows with another act, or use --from.")
    builder = ExampleBuilder(corpus, _get_requirements(corpus, type(classifier), words), settings, cache)
    fit_final_model(classifier, builder.build_examples(jobs), seed)
    return classifier, builder.training_metadata


def fine_tune_classifier(
    corpus: Corpus,
    base_model: str | Path = "fused",
    *,
    words: WordSource | None = None,
    seed: int = 0,
    jobs: int | None = None,
    settings: Settings | None = None,
    cache: Cache | None = None,
) -> tuple[Classifier, TrainingMetadata]:
    """`base_model` is "fused" or the path of a fused model, as in `dactd train --from`."""
    path = resolve_model_path(str(base_model))
    base, base_metadata = load_model(path)
    if not isinstance(base, SupportsFineTuning):
        raise UsageError(f"--from requires a fused model, but {path} is a {base.name} model. Use --model {base.name}.")
    builder = ExampleBuilder(corpus, _get_requirements(corpus, type(base), words), settings, cache)
    builder.check_compatibility(path, base, base_metadata)
    metadata = builder.training_metadata
    # Weights for hidden states remain specific to the recognizer that the base model was trained with.
    if base.has_encoder_weights or not metadata.recognizer:
        metadata = replace(metadata, recognizer=base_metadata.recognizer)
    log.info("Fine-tuning %s.", path.name)
    return base.fine_tune(builder.build_examples(jobs), seed), metadata
