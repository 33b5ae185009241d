"""An evaluation as a self-contained HTML file."""

import base64
import io
from collections.abc import Iterator
from html import escape

import numpy as np

from dactd.evaluation.report.plots import create_plots
from dactd.evaluation.report.tables import ReportTable, build_tables, format_summary
from dactd.evaluation.result import EvaluationResult
from dactd.labels import ACTS

HTML_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>dactd evaluation</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: inline-table; margin: 0 2.5rem 1.5rem 0; vertical-align: top }
caption, figcaption { font-weight: 600; text-align: left }
th, td { padding: .15rem .6rem; border-bottom: 1px solid #ddd; text-align: right; font-variant-numeric: tabular-nums }
tr > :first-child, details th, details td { text-align: left }
td:first-child { white-space: nowrap }
figure { margin: 0 0 1.5rem } img { max-width: 100% } summary { cursor: pointer }
</style>
<h1>dactd evaluation</h1>"""


def _render_table(table: ReportTable) -> str:
    def render_row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(render_row("td", row) for row in table.rows)
    return f"<table><caption>{escape(table.title)}</caption>{render_row('th', table.header)}{body}</table>"


def _render_figures(evaluation: EvaluationResult) -> Iterator[str]:
    for caption, figure in create_plots(evaluation):
        figure.savefig(svg := io.BytesIO(), format="svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
        yield f'<figure><figcaption>{caption}</figcaption><img alt="{caption}" src="{source}"></figure>'


def _render_errors(evaluation: EvaluationResult, model: str) -> str:
    probabilities = evaluation.predictions[model].probabilities
    error_indices = sorted(
        np.flatnonzero(~evaluation.correct[model]).tolist(), key=lambda index: -probabilities[index].max()
    )
    rows = []
    for index in error_indices:
        row, row_probabilities = evaluation.corpus.rows[index], probabilities[index]
        acts = [" / ".join(row.acts), ACTS[row_probabilities.argmax()]]
        rows.append(
            [str(row.number), *acts, f"{row_probabilities.max():.2f}", evaluation.get_input_text(index), row.text]
        )
    table = ReportTable(
        "By descending confidence", ["row", "act", "predicted", "confidence", "classifier input", "text"], rows
    )
    return f"<details><summary>{escape(model)}: {len(rows)} errors</summary>{_render_table(table)}</details>"


def render_html_report(evaluation: EvaluationResult) -> str:
    parts = [
        HTML_HEAD,
        *(f"<p>{escape(line)}</p>" for line in (format_summary(evaluation), evaluation.caveat) if line),
        "<h2>Scores</h2>",
        *map(_render_table, build_tables(evaluation)),
        "<h2>Plots</h2>",
        *_render_figures(evaluation),
        "<h2>Errors</h2>",
        *(_render_errors(evaluation, model) for model in evaluation.predictions),
    ]
    return "\n".join(parts)
