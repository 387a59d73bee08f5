"""Watermelons: the formulas are in `kernels`, and the declarations in `family`."""
