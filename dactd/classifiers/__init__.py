"""Dialogue act classifiers: features to a prediction."""
