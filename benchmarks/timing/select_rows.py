"""The speed table's rows for `select`."""

from collections.abc import Iterator

from mixcheck.compare import select
from mixcheck.data import Array
from mixcheck.em import STRUCTURES, Gaussian

from benchmarks.timing.lines import Check, Line, race
from benchmarks.timing.measuring import best_of
from benchmarks.timing.r_peers import missing, run_r

SAME_BIC = 0.1
FOUR = ("VII", "VVI", "EEE", "VVV")


def selection(
    name: str, values: Array, target: float, structures: tuple[str, ...] = tuple(STRUCTURES)
) -> Iterator[Line]:
    """K from 1 to 9, as Mclust has it by default."""
    work = f"`select` over {len(structures)} structures, {name}"
    if skipped := missing(work, "mclust"):
        yield skipped
        return

    def best_bic() -> float:
        return select(values, Gaussian(), 9, covariance=structures).best.bic

    best_bic()  # compiles
    ours = best_of(best_bic, 3)
    theirs = run_r("mclust", values, peer="Mclust", structures=structures)
    gain = theirs.value["bic"] - ours.value
    check = Check(gain > -SAME_BIC, f"our BIC is lower by {gain:z,.1f}")
    yield race(work, ours.seconds, "Mclust", theirs.seconds, target, check)
