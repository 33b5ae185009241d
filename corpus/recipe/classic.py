"""Trains the classic pipeline's classifier: the syntax CRF stacked with prosody, followed by logit adjustment.

`python -m corpus.recipe.classic DATA [PIPELINE...]` evaluates the same procedure on the held-out scenes.
"""

import sys
from dataclasses import replace
from pathlib import Path

from corpus.recipe.data.speech_corpus import AUDIO_DIRECTORY, read_clips, select_held_out_scenes
from dactd.classifiers.base import Example, build_soft_targets, compute_log_priors
from dactd.classifiers.baselines.prosody import filter_audio_examples
from dactd.classifiers.baselines.stacking import ClassicClassifier
from dactd.classifiers.serialization import TrainingMetadata, save_model
from dactd.dataset.corpus import Corpus, read_corpus
from dactd.evaluation.cross_validation import Predictions
from dactd.evaluation.metrics import compute_metrics
from dactd.settings import load_settings
from dactd.training.example_builder import ExampleBuilder, FeatureRequirements, WordSource
from dactd.utils.filesystem import Cache

TEXT_CORPUS_PATHS = sorted(Path(__file__).parents[1].glob("sentences/*.tsv"))
TRANSCRIPT_SOURCES: tuple[WordSource, ...] = ("reference", "recognized")
LOGIT_ADJUSTMENT = 0.5  # 0 keeps the training set's class prior; 1 makes it uniform


def _create_example_builder(corpus: Corpus, words: WordSource, pipeline: str = "default") -> ExampleBuilder:
    return ExampleBuilder(corpus, FeatureRequirements(words, prosody=True), load_settings(pipeline), Cache())


def adjust_logits(model: ClassicClassifier, examples: list[Example], strength: float) -> None:
    """Post-hoc logit adjustment (Menon et al., 2021): subtract `strength` times the log prior from the output bias.

    75% of the clips are statements, so the unadjusted model almost never predicts `order`.
    `dactd train --model classic` omits this step, because a user's corpus has the prior that the user needs.
    """
    assert model.merger
    bias = model.merger.output_bias - strength * compute_log_priors(build_soft_targets(filter_audio_examples(examples)))
    model.merger = replace(model.merger, output_bias=bias)


def _fit_classifier(speech: Corpus) -> tuple[ClassicClassifier, TrainingMetadata]:
    """Both transcripts of a clip have the same scene, so the stacking folds keep them together."""
    builders = [
        *(_create_example_builder(read_corpus(path), "reference") for path in TEXT_CORPUS_PATHS),
        *(_create_example_builder(speech, words) for words in TRANSCRIPT_SOURCES),
    ]
    examples: list[Example] = [example for builder in builders for example in builder.build_examples()]
    model = ClassicClassifier()
    model.fit(examples, [])
    adjust_logits(model, examples, LOGIT_ADJUSTMENT)
    return model, builders[-1].training_metadata


def train_classic(data_directory: Path, output_path: Path) -> None:
    save_model(output_path, *_fit_classifier(read_corpus(data_directory / "speech.tsv", AUDIO_DIRECTORY)))


def evaluate_on_held_out_scenes(data_directory: Path, pipelines: list[str]) -> None:
    speech, held_out_scenes = (
        read_corpus(data_directory / "speech.tsv", AUDIO_DIRECTORY),
        select_held_out_scenes(read_clips(data_directory)),
    )
    model, _ = _fit_classifier(
        replace(speech, rows=[row for row in speech.rows if row.dialogue not in held_out_scenes])
    )
    test = replace(speech, rows=[row for row in speech.rows if row.dialogue in held_out_scenes])
    for pipeline in pipelines:
        for words in TRANSCRIPT_SOURCES:
            examples = _create_example_builder(test, words, pipeline).build_examples()
            for classifier in (model, model.words):
                print(
                    pipeline,
                    words,
                    len(examples),
                    compute_metrics(classifier.name, Predictions.from_classifier(classifier, examples), examples),
                )


if __name__ == "__main__":
    evaluate_on_held_out_scenes(Path(sys.argv[1]), sys.argv[2:] or ["default"])
