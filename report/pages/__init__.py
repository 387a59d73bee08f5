"""Runs and studies as HTML. The words are in templates/."""
