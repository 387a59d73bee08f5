"""Which model, and how many components? `choosing` has `select`, and `grid` fits for it."""
