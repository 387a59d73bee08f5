"""The data sets that come with mixcheck, each with the model that it is known for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from mixcheck.data.coins import Bag, bag_of_coins

FILES = Path(__file__).parent / "files"


@dataclass(frozen=True)
class Example:
    """A published file or a simulation. `observe(name)` loads either.

    Attributes
    ----------
    family, k : the model that it is known for.
    credit : where it is from.
    path, counts : the file, and its column of row frequencies, if it has one.
    simulate : what makes the rows, if there is no file.
    """

    family: Literal["gaussian", "binomial", "poisson"]
    k: int
    credit: str
    path: Path | None = None
    counts: str | None = None
    simulate: Callable[[], Bag] | None = None

    @property
    def bag(self) -> Bag | None:
        """The simulation with its truth, or None for real data."""
        return self.simulate() if self.simulate else None


EXAMPLES: dict[str, Example] = {
    "coins": Example(
        "binomial",
        3,
        "Simulated: 3,000 rows of tosses from a bag of three coins",
        simulate=partial(bag_of_coins, 0, p=(0.25, 0.5, 0.75), weight=(0.2, 0.5, 0.3)),
    ),
    "watermelon": Example(
        "gaussian",
        3,
        "Zhou Zhihua, Machine Learning (2016), data set 4.0",
        FILES / "watermelon.csv",
    ),
    "two-coins": Example("binomial", 2, "Do and Batzoglou (2008)", FILES / "two-coins.csv"),
    "saxony": Example(
        "binomial",
        2,
        "Geissler (1889): boys in 6,115 families of 12",
        FILES / "saxony.csv",
        counts="count",
    ),
    "deaths": Example(
        "poisson", 2, "Hasselblad (1969): death notices a day", FILES / "deaths.csv", counts="count"
    ),
    "faithful": Example(
        "gaussian", 2, "Azzalini and Bowman (1990), as in R", FILES / "faithful.csv"
    ),
    "iris": Example("gaussian", 3, "Anderson (1935), Fisher (1936), as in R", FILES / "iris.csv"),
    "galaxies": Example(
        "gaussian",
        3,
        "Postman et al. (1986), Roeder (1990), as in R's MASS",
        FILES / "galaxies.csv",
    ),
}


def example_named(source: object) -> Example | None:
    """The example that `source` names, unless a file has that name too."""
    if isinstance(source, str | Path) and str(source) in EXAMPLES and not Path(source).is_file():
        return EXAMPLES[str(source)]
    return None
