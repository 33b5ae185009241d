"""Decoding, capture and conversion of audio to 16 kHz mono samples."""
