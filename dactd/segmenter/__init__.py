"""Finds the voice in a stream of samples, and the sentences in the voice."""
