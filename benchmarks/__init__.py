"""Measurements of mixcheck. Run each from the root, as `python -m benchmarks.speed`."""
