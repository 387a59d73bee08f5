"""The prior for Gaussian components: in numbers, in compiled code, and in PyMC."""
