"""Plain ArviZ and PyMC, on what we save."""

from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor
import pytest
from pytest import approx
from support import OF_NUMBERS, REAL, problem

from mixcheck.compare import compare, load
from mixcheck.data import observe
from mixcheck.em import Categorical, Poisson
from mixcheck.models import build_model, sample

SAVED = Path(__file__).parents[1] / "saved"
PLOTS = ("forest", "ridge", "trace", "dist", "trace_dist", "rank_dist", "ess")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("family", [*OF_NUMBERS[:3], Categorical()], ids=repr)
def test_common_plots_and_statistics_work_on_a_saved_run(family, tmp_path):
    X = (
        observe(REAL / "carcinoma.csv").values
        if family == Categorical()
        else problem(family, n=30)[0]
    )
    X = X[:, :3]
    prior = {"concentration": 2}  # ArviZ can't power-scale a flat prior
    compare(X, family, 2, prior=prior, draws=100).save(tmp_path, report=False)
    idata = az.from_netcdf(tmp_path / "posterior.nc")
    with build_model(X, family, 2, prior=prior), pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.compute_log_prior(idata, progressbar=False)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, progressbar=False)

    plt.switch_backend("agg")
    for name in PLOTS:
        assert getattr(az, f"plot_{name}")(idata, var_names=["weight", family.location])
    for plot in (az.plot_energy, az.plot_ppc_dist):
        assert plot(idata)
    plt.close("all")
    assert len(az.psense_summary(idata)) == len(az.summary(idata)) >= 4
    assert np.isfinite(az.loo(idata).elpd)
    assert "treedepth" in az.diagnose(idata, return_diagnostics=True, show_diagnostics=False)[1]


def test_counted_rows_are_observed_as_often_as_they_occurred():
    observed = sample("deaths", Poisson(), 1, draws=20)["observed_data"]["observed"]
    assert (observed.size, float(observed.mean())) == (1096, approx(2.157, abs=1e-3))


def test_format_1_opens_as_format_2():
    old, new = load(SAVED / "format-1"), load(SAVED / "format-2")
    assert old.idata["posterior"]["covariance"].dims == new.idata["posterior"]["covariance"].dims
    assert set(old.idata["sample_stats"]) == set(new.idata["sample_stats"])
    assert set(old.posterior) == set(new.posterior) and old.posterior["sampler"] == "fast"
    stored = az.from_netcdf(SAVED / "format-1" / "posterior.nc")
    for group in ("posterior", "sample_stats", "observed_data", "modes"):
        for name, values in stored[group].items():
            assert np.array_equal(old.idata[group][name].values, values.values, equal_nan=True)


def test_format_1s_counted_rows_are_repeated_and_it_saves_again(tmp_path):
    old = load(SAVED / "format-1-counts")
    observed = old.idata["observed_data"]["observed"]
    assert float(observed.mean()) == approx(2.157, abs=1e-3) and "constant_data" not in old.idata
    again = load(old.save(tmp_path))
    assert again.idata.equals(old.idata) and again.findings == old.findings
