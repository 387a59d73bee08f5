"""Simulated problems whose right verdict is known."""
