"""Builds examples from a corpus, and trains or fine-tunes a classifier on them."""
