"""Data augmentation for audio and text."""
