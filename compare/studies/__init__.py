"""EM against the posterior, over many data sets with a known truth."""
