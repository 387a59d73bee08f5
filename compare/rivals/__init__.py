"""Other models of the same rows. `fitting` tries them, and `diagnosis` says what the best shows."""
