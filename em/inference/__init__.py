"""How uncertain an estimate is: standard errors, and the bootstrap."""
