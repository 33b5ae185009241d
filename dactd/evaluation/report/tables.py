"""An evaluation as tables of text, for the terminal and the HTML report alike."""

from collections.abc import Iterator
from dataclasses import dataclass

from dactd.evaluation.result import EvaluationResult
from dactd.labels import ACT_LETTERS, ACTS


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def _format_percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def _format_p_value(value: float) -> str:
    return "<.001" if value < 0.001 else f"{value:.3f}".removeprefix("0")


def format_summary(evaluation: EvaluationResult) -> str:
    folds = f"{evaluation.fold_count} folds by {evaluation.group}, seed {evaluation.seed}"
    return (
        f"{evaluation.corpus.path.name}: {len(evaluation.examples)} sentences "
        f"({evaluation.corpus.skipped.total()} rows skipped), {evaluation.words} words, "
        f"{folds if evaluation.fold_count else 'a trained model without retraining'}"
    )


def _build_metrics_table(evaluation: EvaluationResult) -> ReportTable:
    rows = [
        [
            metrics.model,
            _format_percent(metrics.accuracy),
            "-".join(map(_format_percent, metrics.interval)),
            *map(
                _format_percent,
                (metrics.macro_f1, *metrics.recall.values(), metrics.calibration_error, metrics.function_accuracy),
            ),
        ]
        for metrics in evaluation.metrics
    ]
    title = "Scores in %: accuracy, its 95% interval, macro-F1, recall by act, calibration error, function accuracy"
    return ReportTable(title, ["model", "acc.", "interval", "F1", *ACT_LETTERS, "ECE", "func."], rows)


def _build_mcnemar_table(evaluation: EvaluationResult) -> ReportTable:
    names = list(evaluation.predictions)
    p_values = {(pair.second, pair.first): _format_p_value(pair.p) for pair in evaluation.comparisons}
    rows = [
        [f"{model_number} {row}", *(p_values.get((row, column), "") for column in names[:-1])]
        for model_number, row in enumerate(names, 1)
    ]
    return ReportTable("McNemar's test: p between models", ["model", *map(str, range(1, len(names)))], rows)


def _build_ablation_table(evaluation: EvaluationResult) -> ReportTable:
    rows = [
        [
            result.without,
            _format_percent(result.accuracy),
            f"{100 * result.change:+.1f}",
            _format_percent(result.macro_f1),
            _format_p_value(result.p),
        ]
        for result in evaluation.ablation
    ]
    return ReportTable(
        f"Ablation of {evaluation.ablated_model}", ["without", "accuracy", "change", "macro-F1", "p"], rows
    )


def build_tables(evaluation: EvaluationResult) -> Iterator[ReportTable]:
    """The metrics table comes first."""
    yield _build_metrics_table(evaluation)
    if evaluation.comparisons:
        yield _build_mcnemar_table(evaluation)
    if evaluation.ablation:
        yield _build_ablation_table(evaluation)
    for metrics in evaluation.metrics:
        rows = [[act, *map(str, counts)] for act, counts in zip(ACTS, metrics.confusion, strict=True)]
        yield ReportTable(f"Confusion of {metrics.model}", ["true \\ predicted", *ACT_LETTERS], rows)
