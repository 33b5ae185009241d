"""Cross-validates classifiers on a corpus, or scores a trained model on it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dactd.classifiers.base import PAPER_CLASSIFIERS, get_classifier_class
from dactd.classifiers.crf import Decision
from dactd.classifiers.serialization import load_model
from dactd.dataset.corpus import Corpus
from dactd.errors import DactdError
from dactd.evaluation.cross_validation import Predictions, build_ablation_specs, cross_validate, rescore_with_bigram
from dactd.evaluation.result import EvaluationResult
from dactd.pipeline.components import count_usable_cores
from dactd.settings import Settings, resolve_model_path
from dactd.training.classifier_spec import ClassifierSpec
from dactd.training.example_builder import ExampleBuilder, FeatureRequirements, WordSource, check_audio
from dactd.training.splits import choose_folds, make_splits
from dactd.utils.filesystem import Cache

CONTEXT, ONE_SIDE = "context", "one-side"  # option names, and suffixes of model names in the output
BIGRAM_COLUMNS = {CONTEXT: ("dialogue",), ONE_SIDE: ("dialogue", "speaker")}
TRAINED_CAVEAT = "Scores are optimistic if the corpus overlaps the data that the model was trained on."
FUSED_CAVEAT = (
    "Each fold trains only the fusion layer of fused. The shipped text models and the recognizer's prefix are not "
    "retrained, so its scores are optimistic if the corpus overlaps their training data."
)

log = logging.getLogger(__name__)


def evaluate_trained_model(
    corpus: Corpus,
    model: str | Path,
    *,
    words: WordSource = "reference",
    jobs: int | None = None,
    settings: Settings | None = None,
    cache: Cache | None = None,
) -> EvaluationResult:
    """`model` is "fused", "classic" or the path of a model file, as in `dactd evaluate --trained`."""
    path = resolve_model_path(str(model))
    classifier, metadata = load_model(path)
    check_audio(corpus, [type(classifier)], words)
    requirements = FeatureRequirements(words, classifier.uses_prosody, classifier.has_encoder_weights)
    builder = ExampleBuilder(corpus, requirements, settings, cache)
    builder.check_compatibility(path, classifier, metadata)
    examples = builder.build_examples(jobs)
    predictions = {classifier.name: Predictions.from_classifier(classifier, examples)}
    return EvaluationResult(corpus, examples, words, predictions, TRAINED_CAVEAT)


def _select_default_models(corpus: Corpus) -> Sequence[str]:
    if all(row.audio for row in corpus.rows):
        return PAPER_CLASSIFIERS
    log.info("Skipping the models that require audio in every row.")
    return [name for name in PAPER_CLASSIFIERS if not get_classifier_class(name).needs_audio]


def _check_bigram_columns(corpus: Corpus, options: Sequence[str]) -> None:
    for option in options:
        for column in BIGRAM_COLUMNS[option]:
            if not any(getattr(row, column) for row in corpus.rows):
                raise DactdError(
                    f"--{option} needs the column '{column}'. Add it to {corpus.path}, or omit the option."
                )


def cross_validate_models(
    corpus: Corpus,
    model_names: Sequence[str] | None = None,
    *,
    decision: Decision = "bayes",
    words: WordSource = "reference",
    group: str | None = None,
    fold_count: int | None = None,
    ablation: bool = True,
    context: bool = False,
    one_side: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    settings: Settings | None = None,
    cache: Cache | None = None,
) -> EvaluationResult:
    """The keyword parameters and their defaults are the options of `dactd evaluate`."""
    specs = {name: ClassifierSpec(name, decision) for name in model_names or _select_default_models(corpus)}
    model_classes = [spec.classifier_class for spec in specs.values()]
    check_audio(corpus, model_classes, words)
    bigram_options = [option for option, is_enabled in ((CONTEXT, context), (ONE_SIDE, one_side)) if is_enabled]
    _check_bigram_columns(corpus, bigram_options)
    folds, group = choose_folds(corpus, group, fold_count, seed)
    requirements = FeatureRequirements.from_classifiers(model_classes, words)
    examples = ExampleBuilder(corpus, requirements, settings, cache).build_examples(jobs)
    splits = make_splits(examples, folds, seed)
    ablated_model, ablation_specs = build_ablation_specs(list(specs.values()) if ablation else [])
    results = cross_validate(specs | ablation_specs, examples, splits, seed, jobs or count_usable_cores())
    predictions = {}
    for name in specs:
        for option in bigram_options:
            predictions[f"{name}+{option}"] = rescore_with_bigram(results[name], examples, splits, option == ONE_SIDE)
        predictions[name] = results[name]
    ablated = {feature: results[feature] for feature in ablation_specs}
    caveat = FUSED_CAVEAT if "fused" in specs else None
    return EvaluationResult(corpus, examples, words, predictions, caveat, folds, group, seed, ablated_model, ablated)
