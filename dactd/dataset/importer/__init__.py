"""Builds a corpus from ELAN and Praat annotations."""
