"""The one error that bad input raises."""


class InputError(ValueError):
    """Input that mixcheck refuses. The message is one line that names the cause and the cure."""
