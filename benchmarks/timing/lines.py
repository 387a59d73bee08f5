"""A line of the speed table, and the checks that two answers are equal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array

from benchmarks.printing import duration, figure

ROUNDING = 1e-9  # of a log-likelihood, relative
MOST_ERRORS = 4  # Monte Carlo standard errors between two posterior means
MOST_R_HAT = 1.05  # a peer that hasn't mixed would flatter us


class Check(NamedTuple):
    passed: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else '**FAILED**'}: {self.evidence}"


class Line(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str = ""
    target: str = ""
    check: Check | None = None


class Means(NamedTuple):
    """Posterior means of the location parameters, relabelled."""

    mean: Array
    error: Array  # Monte Carlo
    r_hat: float


def goal(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def race(
    work: str,
    ours: float,
    peer: str,
    theirs: float,
    target: float,
    check: Check,
    show: Callable[[float], str] = duration,
) -> Line:
    """Our seconds beside the peer's, where the target is a speed-up."""
    ratio = theirs / ours
    verdict = goal(f"{target:g}×", ratio >= target)
    return Line(work, show(ours), f"{peer} {show(theirs)}", f"{figure(ratio)}×", verdict, check)


def slowdown(
    work: str, ours: float, easier: str, theirs: float, most_times: float, check: Check
) -> Line:
    """Our seconds beside our own on easier work, where the target is a limit."""
    times = ours / theirs
    verdict = goal(f"at most {most_times:g}×", times <= most_times)
    ratio = f"{figure(times)}× the time"
    return Line(work, duration(ours), f"{easier} {duration(theirs)}", ratio, verdict, check)


def equal_likelihood(ours: float, theirs: float) -> Check:
    gap = abs(ours - theirs)
    return Check(gap <= ROUNDING * abs(ours), f"log-likelihoods differ by {gap:.1g}")


def likelihood_no_lower(ours: float, theirs: float) -> Check:
    lead = ours - theirs
    return Check(lead >= -ROUNDING * abs(ours), f"our log-likelihood leads by {lead:.2g}")


def equal_means(ours: Means, theirs: Means) -> Check:
    errors = np.max(abs(ours.mean - theirs.mean) / np.hypot(ours.error, theirs.error))
    r_hat = max(ours.r_hat, theirs.r_hat)
    return Check(
        bool(errors <= MOST_ERRORS and r_hat <= MOST_R_HAT),
        f"means within {errors:.1f} Monte Carlo errors, R-hat {r_hat:.2f}",
    )
