"""The rows of the speed table, their peers, and the clocks."""
