"""Each family's prior and PyMC likelihood."""
