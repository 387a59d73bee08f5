"""The kinds of component: start with `binomial`, and then `family`."""
