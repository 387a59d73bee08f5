"""Latent classes. `kernels` has the formulas, and `family` all else that the family declares."""
