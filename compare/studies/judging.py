"""At each truth and n: do each method's intervals hold, and which method errs less?"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixcheck.compare.studies.monte_carlo import (
    CONFIDENCE,
    FEWEST_FOR_A_RATIO,
    Estimate,
    binomial_interval,
    mean_coverage,
    rmse_ratio,
)
from mixcheck.compare.studies.replicate import COLUMNS_OF, LEVEL
from mixcheck.compare.studies.tables import CELL, by_replicate, covers


class Rules(NamedTuple):
    """The thresholds of a conclusion, which the report quotes."""

    confidence: float = CONFIDENCE  # of every Monte Carlo interval
    promised: float = LEVEL  # intervals fall short only if their coverage is surely under this…
    enough: float = 0.90  # …and is measured under this. From here up they hold…
    poor: float = 0.85  # …if it is surely over this
    alike: float = 0.05  # RMSEs within this share of each other are as good as equal
    fewest: int = FEWEST_FOR_A_RATIO


RULES = Rules()
HOLD, SHORT, ALIKE = "hold", "short", "alike"
UNCLEAR = "unclear"  # for Monte Carlo error
DEPENDS = "depends"  # on how the components are paired with the truth
JUDGEMENTS = ("em_intervals", "posterior_intervals", "errs_less")


def comparison_table(results: pd.DataFrame, by_parameters: pd.DataFrame) -> pd.DataFrame:
    """A row for each truth and n. A judgement stands only if both pairings lead to it."""
    table, other = _judged(results), _judged(by_parameters)
    for name in JUDGEMENTS:
        stands = (table[name] == other[name]) | (table[name] == UNCLEAR)
        table[name] = table[name].where(stands, DEPENDS)
    for method in COLUMNS_OF:
        moved = (results[method] - by_parameters[method]).abs() > 0
        crossed = results["replicate"].where(moved).groupby([results[c] for c in CELL], sort=False)
        table[f"{method}_crossed"] = crossed.nunique().to_numpy()
    return table


def _judged(results: pd.DataFrame) -> pd.DataFrame:
    cells = results.groupby(CELL, sort=False)
    return pd.DataFrame({"truth": truth, "n": n, **_judge(rows)} for (truth, n), rows in cells)


def _judge(rows: pd.DataFrame) -> dict[str, Any]:
    ran = by_replicate(rows, "status")[:, 0] != "failed"
    record: dict[str, Any] = {"scored": int(ran.sum())}
    errors = {}
    for method in COLUMNS_OF:
        scored = rows.assign(covered=covers(rows, method), error=rows[method] - rows["true_value"])
        covered, errors[method] = (by_replicate(scored, name)[ran] for name in ("covered", "error"))
        coverage = mean_coverage(covered)
        weak = _weak_parameter(covered, rows["parameter"].unique().tolist())
        record |= _columns(f"{method}_coverage", coverage)
        record[f"{method}_intervals"] = SHORT if weak else judge_coverage(coverage)
        record[f"{method}_weak_parameter"] = weak
    ratio = rmse_ratio(errors["posterior"], errors["em"])
    return record | _columns("rmse_ratio", ratio) | {"errs_less": judge_ratio(ratio)}


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_lower": estimate.lower, f"{name}_upper": estimate.upper}


def judge_coverage(coverage: Estimate) -> str:
    if coverage.value >= RULES.enough and coverage.lower > RULES.poor:
        return HOLD
    if coverage.value < RULES.enough and coverage.upper < RULES.promised:
        return SHORT
    return UNCLEAR


def _weak_parameter(covered: NDArray[np.bool_], names: list[str]) -> str:
    """The worst parameter, if it falls short by itself. A good average could hide it."""
    if not len(covered):
        return ""
    shares = covered.mean(axis=0)
    confidence = 1 - (1 - CONFIDENCE) / len(names)  # Bonferroni's, since we pick the worst
    lower, upper = binomial_interval(shares.min(), len(covered), confidence)
    is_short = judge_coverage(Estimate(shares.min(), float(lower), float(upper))) == SHORT
    return names[shares.argmin()] if is_short else ""


def judge_ratio(ratio: Estimate) -> str:
    """Which method errs less, given the posterior's RMSE over EM's."""
    if ratio.lower > 1 - RULES.alike and ratio.upper < 1 + RULES.alike:
        return ALIKE
    if ratio.upper < 1:
        return "posterior"
    if ratio.lower > 1:
        return "em"
    return UNCLEAR
