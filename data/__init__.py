"""Tables in, validated observations out; and the example data sets."""

from mixcheck.data.errors import InputError
from mixcheck.data.observations import Array, Observations

__all__ = ["Array", "InputError", "Observations"]
