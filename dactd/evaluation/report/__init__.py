"""Renders an evaluation as tables, plots and predictions."""
