"""Benchmarks of dactd and its baselines. `python -m benchmarks --help` lists them."""
