"""Dependency parsing: words to a tree."""
