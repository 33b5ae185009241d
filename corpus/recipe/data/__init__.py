"""Loads the speech and text corpora, and derives the training sets from them."""
