"""The speed table's rows for heavy tails and overdispersion."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special, stats
from studenttmixture import EMStudentMixture

from mixcheck.data import Array
from mixcheck.em import BetaBinomial, Parameters

from benchmarks.timing.em_rows import one_step, our_steps, whole_fit
from benchmarks.timing.lines import Line, likelihood_no_lower, race
from benchmarks.timing.measuring import Measured, best_of
from benchmarks.timing.samples import Sample, heavy_tails


def _peer_steps(X: Array, start: Parameters, steps: int) -> Measured[float]:
    """It takes no start, so this is its own loop's body. It is quickest with df held."""
    model, df = EMStudentMixture(len(start["weight"]), reg_covar=0.0), start["df"]

    def run() -> float:
        weight, mean, scale = start["weight"], start["mean"], start["scale"].T.copy()
        roots = np.linalg.cholesky(start["scale"]).transpose(1, 2, 0)
        for _ in range(steps):
            gamma, precision, _ = model.Estep(X, df, mean, roots, weight, None)
            weight, mean, scale, roots, _ = model.Mstep(X, gamma, precision, scale, roots, df)
        *_, mean_log_density = model.Estep(X, df, mean, roots, weight, None)
        return mean_log_density * len(X)

    return best_of(run)


def student_step(rows: int, target: float) -> Iterator[Line]:
    """From the truth. Ours estimates df too."""
    data = heavy_tails(rows, d=10, k=8)
    ours, theirs = (one_step(steps, data.values, data.truth) for steps in (our_steps, _peer_steps))
    check = likelihood_no_lower(ours.value, theirs.value)
    work = f"EM step, {data.size}"
    yield race(work, ours.seconds, "studenttmixture", theirs.seconds, target, check)


def _scipy_fit(data: Sample) -> float:
    """L-BFGS on the same likelihood, from one start at the quantiles."""
    are_coins, (counts, *trials) = data.family == BetaBinomial(), data.values.T[:, :, None]

    def loss(u: Array) -> float:
        log_weight, location, spread = u.reshape(3, data.k)
        size = np.exp(-spread)
        if are_coins:
            p = special.expit(location)
            each = stats.betabinom.logpmf(counts, *trials, p * size, (1 - p) * size)
        else:
            each = stats.nbinom.logpmf(counts, size, size / (size + np.exp(location)))
        return -special.logsumexp(each + special.log_softmax(log_weight), axis=1).mean()

    shares = (np.arange(data.k) + 0.5) / data.k
    places = np.quantile(counts / trials[0] if are_coins else counts, shares)
    location = special.logit(places) if are_coins else np.log(places)
    start = np.concatenate([np.zeros(data.k), location, np.full(data.k, -2.0)])
    return -optimize.minimize(loss, start, method="L-BFGS-B").fun * len(counts)


def overdispersed_fit(data: Sample, target: float) -> Iterator[Line]:
    yield whole_fit(data, "SciPy's L-BFGS", best_of(lambda: _scipy_fit(data), 1), target)
