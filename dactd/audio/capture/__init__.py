"""Microphone capture, in a child process."""
