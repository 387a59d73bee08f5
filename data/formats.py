"""Files in, tables out."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixcheck.data.table import FileOptions, Table


def read_file(path: Path, options: FileOptions) -> Table:
    frame = pd.read_csv(path, float_precision="round_trip")
    return Table(frame, np.arange(len(frame)) + 2, path.name)
