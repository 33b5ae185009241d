"""Every classifier's prediction for every row, as CSV or TSV."""

import csv
import io

from dactd.evaluation.result import EvaluationResult
from dactd.formats.csv import escape_formula
from dactd.labels import ACTS

HEADER = ("row", "model", "fold", "audio", "text", "words", "act", "predicted", "right", "predicted_function", *ACTS)


def _get_fold_label(evaluation: EvaluationResult, index: int) -> object:
    if evaluation.folds is None:
        return ""
    return evaluation.corpus.rows[index].fold if evaluation.group == "fold" else evaluation.folds[index] + 1


def format_predictions(evaluation: EvaluationResult, delimiter: str) -> str:
    writer = csv.writer(table := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    writer.writerow(HEADER)
    for model, predictions in evaluation.predictions.items():
        for index, (row, probabilities) in enumerate(
            zip(evaluation.corpus.rows, predictions.probabilities, strict=True)
        ):
            fold = _get_fold_label(evaluation, index)
            input_cells = (
                row.number,
                model,
                fold,
                row.audio or "",
                row.text,
                evaluation.get_input_text(index),
                "/".join(row.acts),
            )
            output_cells = (
                ACTS[probabilities.argmax()],
                int(evaluation.correct[model][index]),
                predictions.functions[index],
            )
            writer.writerow(
                [
                    *(escape_formula(str(cell)) for cell in input_cells),
                    *output_cells,
                    *(f"{value:.4f}" for value in probabilities),
                ]
            )
    return table.getvalue()
