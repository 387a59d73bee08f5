"""Tables in, validated observations out; and the example data sets."""

from mixcheck.data.coins import Bag, bag_of_coins
from mixcheck.data.errors import InputError
from mixcheck.data.examples import EXAMPLES, Example
from mixcheck.data.intake import observe, read_table
from mixcheck.data.observations import Array, Indices, Observations
from mixcheck.data.progress import silence
from mixcheck.data.reading.table import FileOptions, Table
from mixcheck.data.validation import MOST_COLUMNS
from mixcheck.data.writing import write_csv

__all__ = [
    "EXAMPLES",
    "MOST_COLUMNS",
    "Array",
    "Bag",
    "Example",
    "FileOptions",
    "Indices",
    "InputError",
    "Observations",
    "Table",
    "bag_of_coins",
    "observe",
    "read_table",
    "silence",
    "write_csv",
]
