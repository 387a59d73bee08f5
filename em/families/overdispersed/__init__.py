"""Counts whose rate, or whose chance, varies from row to row within a component."""
