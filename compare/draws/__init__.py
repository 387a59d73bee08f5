"""The posterior's draws: where they come from, and putting them on one labelling."""
