"""Each check that takes a second opinion. `collect` runs them all."""
