"""The one error that bad input raises."""

import re

KEYWORDS = (
    *("columns", "counts", "trials", "failures", "exposure", "missing", "header", "separator"),
    *("decimal", "encoding", "sheet", "held-weights", "names", "effort", "workers", "scheduler"),
)
# Each option of the command line that a message may name, as Python spells it.
IN_PYTHON = {f"--{name}": f"{name.replace('-', '_')}=…" for name in KEYWORDS} | {
    "--drop-missing": "drop_missing=True",
    "--covariance": "Gaussian(covariance=…)",
    "--categorical": "Mixed({Categorical(): …, …})",
    "--family": "the family that you pass",
    "--out": "the folder that you pass",
}


class InputError(ValueError):
    """Input that mixcheck refuses.

    Attributes
    ----------
    message : one line that names the cause and the cure. The command line prints it. As a string,
        the error goes on to say how Python spells the options in it.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        flags = dict.fromkeys(re.findall(r"--\w[\w-]*", self.message))
        spelt = [f"{flag} is {IN_PYTHON[flag]}" for flag in flags if flag in IN_PYTHON]
        return f"{self.message} (In Python, {'; '.join(spelt)})" if spelt else self.message
