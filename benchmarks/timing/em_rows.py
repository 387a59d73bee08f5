"""The speed table's rows for EM."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from stepmix import StepMix

from mixcheck.data import Array, observe
from mixcheck.em import Categorical, Gaussian, Parameters, Poisson, StudentT, fit

from benchmarks.printing import duration, figure, megabytes
from benchmarks.timing.lines import (
    Check,
    Line,
    equal_likelihood,
    goal,
    likelihood_no_lower,
    race,
    slowdown,
)
from benchmarks.timing.measuring import REPEATS, Measured, best_of, with_peak
from benchmarks.timing.r_peers import missing, run_r
from benchmarks.timing.samples import Sample, answers, coins, gaussians

FEW_STEPS, MANY_STEPS = 2, 12

# Takes so many textbook steps from a start, and gives the log-likelihood that it reached.
type Stepper = Callable[[Array, Parameters, int], Measured[float]]


def our_steps(X: Array, start: Parameters, steps: int, repeats: int = REPEATS) -> Measured[float]:
    families = (Gaussian(), StudentT(), Categorical())
    family = next(each for each in families if set(each.parameters) < set(start))
    textbook = {"start": start, "max_iter": steps, "tol": 0, "accelerate": False}
    k = len(start["weight"])
    fit(X, family, k, **textbook)  # compiles
    return best_of(lambda: fit(X, family, k, **textbook).log_likelihood, repeats)


def mclust_steps(
    X: Array, start: Parameters, steps: int, repeats: int = REPEATS
) -> Measured[float]:
    return run_r("mclust", X, start=start, steps=steps, repeats=repeats)


def sklearn_steps(X: Array, start: Parameters, steps: int) -> Measured[float]:
    model = GaussianMixture(
        len(start["weight"]),
        weights_init=start["weight"],
        means_init=start["mean"],
        precisions_init=np.linalg.inv(start["covariance"]),
        max_iter=steps,
        tol=0,
        reg_covar=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _sklearn_fit(model, X)


def stepmix_steps(X: Array, start: Parameters, steps: int) -> Measured[float]:
    """It takes no start, so this is its own loop's body. It is quickest on indicators."""
    k, items, levels = start["probability"].shape
    X = np.eye(levels)[X.astype(int)].reshape(len(X), -1)
    coding = {"integer_codes": False, "max_n_outcomes": levels, "total_outcomes": items * levels}
    model = StepMix(
        k, measurement="categorical", measurement_params=coding, max_iter=1, progress_bar=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        parameters = model.fit(X).get_parameters()
    parameters["weights"] = start["weight"]
    parameters["measurement"]["pis"] = start["probability"].reshape(k, items * levels)

    def run() -> None:
        model.set_parameters(deepcopy(parameters))
        for _ in range(steps):
            _, log_responsibilities = model._e_step(X)
            model._m_step(X, np.exp(log_responsibilities))

    seconds = best_of(run).seconds
    return Measured(model.score(X) * len(X), seconds)


def _sklearn_fit(model: GaussianMixture, X: Array) -> Measured[float]:
    seconds = best_of(partial(model.fit, X)).seconds
    return Measured(model.score(X) * len(X), seconds)


def _round_start(means: Array, variance: float) -> Parameters:
    k, d = means.shape
    covariance = np.tile(variance * np.eye(d), (k, 1, 1))
    return {"weight": np.full(k, 1 / k), "mean": means, "covariance": covariance}


def one_step(stepper: Stepper, X: Array, start: Parameters) -> Measured[float]:
    """One step's time is the difference between two runs, so that set-up cancels."""
    few, many = (stepper(X, start, steps) for steps in (FEW_STEPS, MANY_STEPS))
    return Measured(many.value, (many.seconds - few.seconds) / (MANY_STEPS - FEW_STEPS))


def step(rows: int, d: int, k: int, target: float) -> Iterator[Line]:
    data = gaussians(rows, d, k)
    work, start = f"EM step, {data.size}", _round_start(data.truth["mean"] / 2, 1.0)

    def against(peer: str, stepper: Stepper) -> Line:
        theirs = one_step(stepper, data.values, start)
        check = equal_likelihood(ours.value, theirs.value)
        return race(work, ours.seconds, peer, theirs.seconds, target, check)

    ours = one_step(our_steps, data.values, start)
    yield against("scikit-learn", sklearn_steps)
    yield missing(work, "mclust") or against("mclust", mclust_steps)


def step_with_gaps(rows: int, most_times: float) -> Iterator[Line]:
    """Against our own step on the same rows whole. A tenth of the cells go missing by chance."""
    data = gaussians(rows, d=5, k=3)
    start = _round_start(data.truth["mean"] / 2, 1.0)
    is_missing = np.random.default_rng(0).random(data.values.shape) < 0.1
    gappy = np.where(is_missing, np.nan, data.values)
    whole, ours = (one_step(our_steps, X, start) for X in (data.values, gappy))
    end = fit(gappy, Gaussian(), data.k, start=start, max_iter=MANY_STEPS, tol=0, accelerate=False)
    by_component = Gaussian().scipy_log_density(end.parameters, gappy)
    by_scipy = logsumexp(by_component, b=end.parameters["weight"][:, None], axis=0).sum()
    work = f"EM step, {data.size}, 10% of cells missing"
    check = equal_likelihood(ours.value, by_scipy)
    yield slowdown(work, ours.seconds, "on complete rows", whole.seconds, most_times, check)


def class_step(rows: int, target: float) -> Iterator[Line]:
    data = answers(rows, items=20, levels=4, k=5)
    start = {"weight": np.full(5, 1 / 5), "probability": (data.truth["probability"] + 1 / 4) / 2}
    ours, theirs = (one_step(steps, data.values, start) for steps in (our_steps, stepmix_steps))
    check = equal_likelihood(ours.value, theirs.value)
    yield race(f"EM step, {data.size}", ours.seconds, "StepMix", theirs.seconds, target, check)


def watermelon(target: float) -> Iterator[Line]:
    """The whole call on both sides, from the start in Zhou's textbook."""
    work, X = "100 EM steps, watermelon", observe("watermelon").values
    if skipped := missing(work, "mclust"):
        yield skipped
        return
    start = _round_start(X[[5, 21, 26]], 0.1)
    ours, theirs = (stepper(X, start, 100, repeats=500) for stepper in (our_steps, mclust_steps))
    check = equal_likelihood(ours.value, theirs.value)
    yield race(work, ours.seconds, "mclust", theirs.seconds, target, check)


def _default_fit(data: Sample) -> float:
    return fit(data.values, data.family, data.k).log_likelihood


def whole_fit(data: Sample, peer: str, theirs: Measured[float], target: float) -> Line:
    _default_fit(data)  # compiles
    ours = best_of(partial(_default_fit, data))
    check = likelihood_no_lower(ours.value, theirs.value)
    return race(f"Default fit, {data.size}", ours.seconds, peer, theirs.seconds, target, check)


def gaussian_fit(rows: int, target: float) -> Iterator[Line]:
    data = gaussians(rows)
    theirs = _sklearn_fit(GaussianMixture(data.k, random_state=0), data.values)
    yield whole_fit(data, "scikit-learn", theirs, target)


def coin_fit(rows: int, target: float) -> Iterator[Line]:
    data = coins(rows)
    for peer in ("flexmix", "mixtools"):
        skipped = missing(f"Default fit, {data.size}", peer)
        yield skipped or whole_fit(data, peer, run_r(peer, data.values, k=data.k), target)


def class_fit(rows: int, target: float) -> Iterator[Line]:
    """A tenth of the cells go missing by chance."""
    data = answers(rows)
    data.values[np.random.default_rng(0).random(data.values.shape) < 0.1] = np.nan
    skipped = missing(f"Default fit, {data.size}", "poLCA")
    yield skipped or whole_fit(data, "poLCA", run_r("poLCA", data.values, k=data.k), target)


def deaths(most_steps: int) -> Iterator[Line]:
    """From one start to one tolerance. Every pass counts, a rejected extrapolation's too."""
    start = {"weight": [0.3, 0.7], "rate": [1.0, 2.5]}
    fast, plain = (fit("deaths", Poisson(), 2, start=start, accelerate=on) for on in (True, False))
    ours, theirs = len(fast.history), len(plain.history)
    yield Line(
        "E-steps to converge, deaths",
        str(ours),
        f"plain EM {theirs:,}",
        f"{figure(theirs / ours)}×",
        goal(f"under {most_steps}", ours < most_steps),
        equal_likelihood(fast.log_likelihood, plain.log_likelihood),
    )


def memory(rows: int, most_times: float) -> Iterator[Line]:
    """The data and all that the fit adds, without the interpreter and its libraries."""
    _default_fit(gaussians(rows // 50))  # the compiler's memory isn't EM's
    data = gaussians(rows)
    run = with_peak(lambda: fit(data.values, data.family, data.k))
    size = data.values.nbytes
    times = (size + run.peak) / size
    yield Line(
        f"Peak memory of a default fit, {data.size}",
        f"{megabytes(size + run.peak)} in {duration(run.seconds)}",
        f"the data {megabytes(size)}",
        f"{figure(times)}× the data",
        goal(f"under {most_times:g}×", times < most_times),
        Check(run.value.converged, "converged" if run.value.converged else "not converged"),
    )


def predict_memory(rows: int, most_times: float) -> Iterator[Line]:
    data = gaussians(rows, d=3, k=10)
    result = fit(data.values[:20_000], data.family, data.k, start=data.truth)
    expected = result.predict_proba(data.values[:100_000]).argmax(axis=1)
    run = with_peak(lambda: result.predict(data.values))
    times = run.peak / run.value.nbytes
    yield Line(
        f"Memory that `predict` adds, {data.size}",
        f"{megabytes(run.peak)} in {duration(run.seconds)}",
        f"its result {megabytes(run.value.nbytes)}",
        f"{figure(times)}× its result",
        goal(f"under {most_times:g}×", times < most_times),
        Check(bool((run.value[: len(expected)] == expected).all()), "labels are the likeliest"),
    )
