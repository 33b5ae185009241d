"""The report's plots, among them figures 3, 4 and 5 of Král, Cerisara and Klečková (2007)."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dactd.classifiers.base import Array
from dactd.classifiers.baselines.best_position import POSITION_COUNT
from dactd.classifiers.baselines.multiscale import THRESHOLDS
from dactd.evaluation.result import EvaluationResult
from dactd.labels import ACTS

POSITION_TICKS = np.arange(1, POSITION_COUNT + 1)


def _create_axes(x_label: str, y_label: str, height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure((7, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _plot_accuracies(evaluation: EvaluationResult) -> Figure:
    all_metrics = evaluation.metrics[::-1]
    figure, axes = _create_axes("accuracy, %", "", 1 + 0.3 * len(all_metrics))
    values = 100 * np.array([metrics.accuracy for metrics in all_metrics])
    errors = np.abs(100 * np.array([metrics.interval for metrics in all_metrics]).T - values)
    axes.errorbar(values, range(len(all_metrics)), xerr=errors, fmt="o", capsize=3)
    axes.set_yticks(range(len(all_metrics)), [metrics.model for metrics in all_metrics], parse_math=False)
    return figure


def _plot_accuracy_by_threshold(curves: dict[str, Array]) -> Figure:
    figure, axes = _create_axes("minimum count of a word at a node", "accuracy, %")
    axes.semilogx(THRESHOLDS, 100 * curves["accuracy_by_threshold"], "o-", label="multiscale")
    axes.axhline(100 * float(curves["accuracy_at_root"]), color="grey", linestyle="--", label="unigram")
    axes.set_xticks(THRESHOLDS, list(map(str, THRESHOLDS)))
    axes.legend()
    return figure


def _plot_accuracy_by_position(curves: dict[str, Array]) -> Figure:
    figure, axes = _create_axes("the only position used", "accuracy, %")
    axes.plot(POSITION_TICKS, 100 * curves["accuracy_by_position"], "o-")
    axes.set_xticks(POSITION_TICKS)
    return figure


def _plot_position_weights(curves: dict[str, Array]) -> Figure:
    figure, axes = _create_axes("position", "P(position | act)")
    for act, weights, marker in zip(ACTS, curves["position_weights"].T, "os^D", strict=True):
        axes.plot(POSITION_TICKS, weights, marker=marker, fillstyle="none", linewidth=1, label=act)
    axes.set_xticks(POSITION_TICKS)
    axes.legend()
    return figure


def create_plots(evaluation: EvaluationResult) -> Iterator[tuple[str, Figure]]:
    """Yield (caption, figure)."""
    yield "Accuracy, with its 95% interval", _plot_accuracies(evaluation)
    for predictions in evaluation.predictions.values():
        if "accuracy_by_threshold" in (curves := predictions.curves):
            yield "Accuracy by threshold on the validation sets (2007, figure 3)", _plot_accuracy_by_threshold(curves)
        if "accuracy_by_position" in curves:
            yield "Accuracy by position on the validation sets (2007, figure 4)", _plot_accuracy_by_position(curves)
            yield "Learned position weights, averaged over the folds (2007, figure 5)", _plot_position_weights(curves)
