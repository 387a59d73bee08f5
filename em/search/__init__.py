"""The search for the best of many optima."""
