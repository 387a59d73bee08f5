"""Numbers at the ends of the stated limits, and machines on which caching fails."""

import math
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import softmax

from mixcheck.compare import compare
from mixcheck.data import observe
from mixcheck.em import Gaussian, Mixture, Poisson, fit, terms
from mixcheck.em.engine.native import vectormath
from mixcheck.models import prior_for
from mixcheck.models.posterior import CHAINS, DRAWS, TUNE, Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast

FAITHFUL = observe("faithful").values


@pytest.mark.parametrize(("scale", "offset"), [(1e85, 0), (1e-85, 0), (1e98, 0), (1, 1e12)])
def test_standard_errors_follow_the_units(scale, offset):
    usual = fit(FAITHFUL, Gaussian(), 2).standard_errors
    errors = fit(FAITHFUL * scale + offset, Gaussian(), 2).standard_errors
    assert errors["mean"] / scale == approx(usual["mean"], rel=1e-3)
    assert errors["covariance"] / scale**2 == approx(usual["covariance"], rel=1e-3)


@pytest.mark.parametrize("scale", [1e85, 1e-85])
def test_posterior_and_bootstrap_spreads_follow_the_units(scale):
    row = compare(FAITHFUL * scale, Gaussian(), 2, bootstrap=50, draws=200).table.iloc[-1]
    assert (row[["sd", "bootstrap_se"]] / row["em_se"]).tolist() == approx([1, 1], abs=0.35)


def exact_errors(x, weight, rate):
    """Of (weight[0], rate[0], rate[1]), from the Hessian of the two-Poisson log-likelihood."""
    log_ratio = x * np.log1p((rate[1] - rate[0]) / rate[0]) - (rate[1] - rate[0])
    r = softmax(np.log(weight) + np.column_stack([0 * x, log_ratio]), axis=1)
    slope = (x[:, None] - rate) / rate
    scores = np.column_stack([r @ ([1, -1] / weight), r * slope])
    second = np.diag([0, *(r * (slope**2 - x[:, None] / rate**2)).sum(axis=0)])
    second[0, 1:] = second[1:, 0] = (r * slope).sum(axis=0) * [1, -1] / weight
    return np.sqrt(np.linalg.inv(scores.T @ scores - second).diagonal())


@pytest.mark.parametrize("rate", [1e2, 1e8, 1e10, 1e11, 9e11])
@pytest.mark.parametrize("gap", [2, 3, 6])
def test_standard_errors_of_close_rates_are_right_or_absent(rate, gap):
    rates = np.repeat([rate, rate + gap * rate**0.5], [240, 160])
    x = stats.poisson.rvs(rates, random_state=np.random.default_rng(0)).astype(float)
    result = fit(x, Poisson(), 2)
    errors = [result.standard_errors["weight"][0], *result.standard_errors["rate"]]
    is_right = errors == approx(exact_errors(x, **result.parameters), rel=0.01)
    assert is_right or (rate >= 1e11 and np.isnan(errors).all())


def test_the_log_of_what_is_no_finite_number():
    log = numba.njit(lambda x: vectormath.log(x))
    assert math.isnan(log(math.nan)) and (log(math.inf), log(0.0)) == (math.inf, -math.inf)
    assert fit(FAITHFUL, Gaussian(), 2).log_density([[1e200, 0]]) == -math.inf


def test_a_wide_diagonal_model_has_room_for_its_draws(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 100)) + np.repeat([0, 3, 6], 100)[:, None]
    family = Gaussian("diag")
    wide = Posterior(Mixture.of(X, family, 3), prior_for(family), 0)
    assert wide.most_steps(CHAINS) >= DRAWS + TUNE
    monkeypatch.setattr(Posterior, "most_steps", lambda self, chains: TUNE + 120)
    narrow = Posterior(Mixture.of(FAITHFUL, family, 2), prior_for(family), 0)
    draws = draw_fast(narrow).theta
    assert draws.leading_shape == (CHAINS, 120)
    at_once = narrow.mixture.constrain(draws)
    monkeypatch.setattr(terms, "NUMBERS_AT_ONCE", 10)
    for name, values in narrow.mixture.constrain(draws).items():
        assert values == approx(at_once[name], rel=1e-12)


@pytest.fixture
def answer(tmp_path):
    """Run a compiled function, whose file says that it returns `constant`."""

    def run(constant, before="", **environment):
        (tmp_path / "mine.py").write_text(
            "from mixcheck.em.engine.native.compiled import jit\n"
            f"CONSTANT = {constant}\n@jit\ndef answer(): return CONSTANT\n"
        )
        return subprocess.run(
            [sys.executable, "-B", "-c", f"{before}\nimport mine; print(mine.answer())"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | environment,
            capture_output=True,
            text=True,
        )

    return run


def test_it_runs_with_no_writable_cache(answer):
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    done = answer(7, NUMBA_CACHE_DIR="mine.py/cache", **only_there)
    assert done.stdout == "7\n" and "no cache folder is writable" in done.stderr


def test_a_failed_save_of_the_cache_never_runs_older_code(answer):
    disk_is_full = (
        "from numba.core.caching import IndexDataCacheFile as File\n"
        "def fail(*_): raise OSError(28, 'No space left')\n"
        "File._save_data = fail"
    )
    printed = [answer(1).stdout, answer(2, disk_is_full).stdout, answer(2).stdout]
    assert printed == ["1\n", "2\n", "2\n"]


def test_ctrl_c_inside_llvm_is_not_swallowed(answer):
    press = (
        "import signal; from numba.core.codegen import CPUCodeLibrary as Library\n"
        "usual = Library._object_compiled_hook\n"
        "def hook(*given): signal.raise_signal(signal.SIGINT); usual(*given)\n"
        "Library._object_compiled_hook = hook\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    done = answer(7, press)
    assert done.stdout == "" and done.stderr.endswith("KeyboardInterrupt\n")
