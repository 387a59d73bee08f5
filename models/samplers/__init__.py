"""Three sources of draws: the fast sampler, PyMC, and the user."""
