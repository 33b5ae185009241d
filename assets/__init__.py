"""Trained models, the demo recording and other data that ship with dactd."""
