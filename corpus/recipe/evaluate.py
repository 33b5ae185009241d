"""Prints the metrics of the model card."""

import zlib
from collections.abc import Callable, Sequence

import jiwer
import numpy as np

from corpus.recipe.data.text_corpus import tokenize_lowercase
from corpus.recipe.train_fusion import FusionDataset, FusionExample
from dactd.classifiers.base import Example, Prediction
from dactd.evaluation.cross_validation import Predictions
from dactd.evaluation.metrics import compute_metrics

FOLD_COUNT = 5
SPEAKERS = ("small-fish", "big-fish", "other")
ABLATIONS = {
    "lexical features": ("reader", "reader_heard", "summary", "words", "decoder"),  # `decoder` has lexical interactions
    "syntax": ("syntax",),
    "prosody": ("prosody", "speaker"),
    "speaker F0": ("speaker",),
    "encoder hidden states": ("encoder",),
    "encoder and decoder features": ("encoder", "decoder"),
    "all acoustic features": ("encoder", "decoder", "prosody", "speaker"),
}

Results = Sequence[tuple[FusionExample, Prediction]]


def get_scene_fold(example: Example) -> int:
    return zlib.crc32(example.dialogue.encode()) % FOLD_COUNT


def get_speaker_fold(example: Example) -> str | None:
    return example.speaker if example.speaker in SPEAKERS else None


def print_metrics(
    title: str, results: Results, subset: str, row_filter: Callable[[FusionExample], bool] = lambda row: True
) -> None:
    rows, labels = zip(
        *((row, label) for row, label in results if row.subset == subset and row_filter(row)), strict=True
    )
    predictions = Predictions(np.array([label.probabilities for label in labels]), [label.function for label in labels])
    metrics = compute_metrics(title, predictions, [row.example for row in rows])
    recalls = " ".join(f"{recall or 0:.2f}" for recall in metrics.recall.values())
    print(
        f"{title:44} n {len(rows):4}  accuracy {metrics.accuracy:.3f}  macro-F1 {metrics.macro_f1:.3f}  "
        f"recall {recalls}  ECE {metrics.calibration_error:.3f}  function {metrics.function_accuracy:.3f}",
        flush=True,
    )


def print_wer(title: str, rows: Sequence[FusionExample]) -> None:
    references = [" ".join(tokenize_lowercase(row.reference)) for row in rows]
    error_rate = jiwer.wer(references, [" ".join(row.example.sentence.forms) for row in rows])
    print(f"word error rate, {title:27} n {len(rows):4}  {error_rate:.3f}")


def is_full_clip(row: FusionExample) -> bool:
    return row.is_full_clip


def print_scores(dataset: FusionDataset, held_out_scenes: set[str]) -> None:
    by_scene = dataset.cross_validate(get_scene_fold)
    print_metrics("speech.tsv, folds by scene", by_scene, "clean", is_full_clip)
    print_metrics(
        "  scenes held out from prefix tuning",
        by_scene,
        "clean",
        lambda row: row.is_full_clip and row.example.dialogue in held_out_scenes,
    )
    for subset in ("noise", "room", "telephone", "script", "script_bare"):
        print_metrics(f"  {subset}", by_scene, subset, is_full_clip)
    for subset in ("live", "early", "callers", "railway", "everyday", "everyday_unaccented", "synthesized"):
        print_metrics(subset, by_scene, subset)
    # Streams mix the speakers, so they would leak into every fold.
    by_speaker = dataset.exclude_subsets({"live", "early"}).cross_validate(get_speaker_fold)
    print_metrics("speech.tsv, folds by speaker", by_speaker, "clean", is_full_clip)
    print_metrics(
        "  other speakers", by_speaker, "clean", lambda row: row.is_full_clip and row.example.speaker == "other"
    )
    clips = [row for row in dataset.rows if row.subset == "clean" and row.is_full_clip]
    print_wer("one-sentence clips", clips)
    print_wer("held-out scenes", [row for row in clips if row.example.dialogue in held_out_scenes])
    print_wer("other speakers", [row for row in clips if row.example.speaker == "other"])


def print_ablation(dataset: FusionDataset) -> None:
    for name, groups in ABLATIONS.items():
        results = dataset.cross_validate(get_scene_fold, groups)
        print_metrics(f"without {name}", results, "clean", is_full_clip)
