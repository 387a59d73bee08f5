"""`compare`: fit, sample, relabel, and judge."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.compare.assessment import Assessment
from mixcheck.compare.baseline import Baseline
from mixcheck.compare.comparison import Comparison
from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.compare.draws.sources import source_of
from mixcheck.compare.estimates import family_and_k, opened, read_estimate
from mixcheck.compare.findings.collect import findings_of
from mixcheck.compare.selecting.choosing import choose_model
from mixcheck.compare.verdict import decide
from mixcheck.data import InputError
from mixcheck.data.validation import whole_number
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em import bootstrap as run_bootstrap
from mixcheck.em.inference.kernel_check import check_kernel
from mixcheck.em.mixture import check_family
from mixcheck.models import prior_for
from mixcheck.models.draws import given_settings
from mixcheck.models.families.named import PriorLike
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.given import Names
from mixcheck.models.sampling import sampler_named

if TYPE_CHECKING:
    import pandas as pd

CHECKED_DRAWS = 4  # at which the kernel is held to SciPy


def compare(
    X: Any,
    family: Family,
    k: int | None = None,
    *,
    estimate: Any = None,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    sampler: str | None = None,
    model: Any = None,
    idata: Any = None,
    names: Names | None = None,
    bootstrap: int = 0,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    target_accept: float | None = None,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Check a mixture fit against the posterior, and the model against the data.

    Parameters
    ----------
    X : an array, a dataframe, a file's path or an example's name.
    family, k : the model, such as `Gaussian()` and 3. With no K, BIC chooses one from 1 to 9, and
        the covariance structure too, unless the family names one.
    estimate : the fit to check, by default our own. It may be a `Fit`, a dict of parameters, a JSON
        file, an Mclust fit's .rds file, a StepMix, or a scikit-learn mixture, alone or in a
        Pipeline or a search. It brings its own K and structure.
    prior : a `Prior`, or a dict of the numbers to replace in the default one.
    held_weights : weights that are fixed, and not estimated.
    sampler : "fast", the default; or "pymc", which runs `pm.sample` on `build_model`'s model.
    model : your own `pm.Model` of this likelihood, to sample instead.
    idata : finished draws, to use instead: a DataTree, its netCDF file, or a dict of arrays.
    names : the variable of `model` or `idata` that holds each parameter, as in {"weight": "w"}.
    bootstrap : a number of parametric replicates, for standard errors.
    draws, tune, chains, target_accept : the sampler's settings. Unless `draws` is given, an
        unhealthy sampler tries again by itself.
    effort : multiplies the budgets of sampling, and of the searches for optima and for modes.
    seed : the same one gives the same numbers.
    reading : `columns`, `counts`, `trials` and the other options of `mixcheck.data.observe`.

    Returns
    -------
    A `Comparison`. Its `verdict` is "agree", "disagree", "misfit" or "inconclusive", with a
    `reason` and the `findings`. It also has a `table` of the parameters, the relabelled draws as
    `idata`, any `selection` that chose the model, and `save`, which writes them with a report.
    """
    if whole_number("bootstrap", bootstrap, 0):
        whole_number("bootstrap", bootstrap, 2)
    is_users = model is not None or idata is not None
    if prior and is_users:
        raise InputError("Your model or draws have their own prior. Leave out prior.")
    family, estimate, selection = check_family(family), opened(estimate), None
    chosen_prior = prior_for(family, prior)
    if k is None and held_weights is not None:
        k = np.size(held_weights)
    if estimate is not None:
        family, k = family_and_k(estimate, family, k)
    if k is not None:
        mixture = Mixture.of(X, family, k, held_weights, **reading)
    elif is_users:
        raise InputError("Say how many components your model or draws have, with -k.")
    else:
        sampler_named(sampler or "fast")  # refuses a bad one before any work
        selection = choose_model(X, family, effort, seed, reading)
        mixture = selection.best.mixture

    given = None if estimate is None else read_estimate(estimate, mixture)
    posterior = Posterior(mixture, chosen_prior, seed, effort)
    settings = given_settings(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    source = source_of(posterior, sampler, model, idata, names, settings)
    baseline = Baseline.of(posterior, selection.best if selection else None, source)
    return replace(check(baseline, given, bootstrap), selection=selection)


def check(baseline: Baseline, given: Fit | None = None, bootstrap: int = 0) -> Comparison:
    """Check what `read_estimate` returned, or else our own fit."""
    em = baseline.own
    if given is not None:
        baseline = baseline.informed_by(given)
        own = baseline.own
        em = replace(
            given, optima=own.optima, seed=own.seed, settled=own.settled, effort=own.effort
        )
    if not em.degenerate:  # SciPy refuses a collapsed covariance
        check_kernel(em.mixture.product, [em.theta])
    sampled = baseline.sampled
    check_kernel(em.mixture.product, sampled.draws.thinned(CHECKED_DRAWS).each())

    assessed = Assessment(em.reordered(sampled.order_for(em.theta)), baseline, given is not None)
    em, findings = assessed.reported, findings_of(assessed)
    verdict, reason = decide(assessed, findings)
    table, replicates = _table(assessed), None
    if bootstrap:
        refits = run_bootstrap(em, bootstrap, em.seed)
        table["bootstrap_se"] = refits.standard_errors
        table["bootstrap_lower"], table["bootstrap_upper"] = refits.interval
        replicates = {"replicates": bootstrap, "failed": refits.failed}
    return Comparison(
        verdict=verdict,
        reason=reason,
        findings=findings,
        table=table,
        em=em,
        given=given is not None,
        idata=sampled.idata,
        prior=sampled.posterior.prior if sampled.draws.own_prior else None,
        posterior=_sampler(sampled),
        optima=_optima(assessed),
        modes=_modes(assessed),
        rivals=baseline.contest.table,
        bootstrap=replicates,
    )


def _frame(columns: dict[str, Any], name: str, index: list[str] | None = None) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=index).rename_axis(name)


def _table(assessed: Assessment) -> "pd.DataFrame":
    sampled, mixture, summary = assessed.sampled, assessed.fit.mixture, assessed.sampled.summary
    columns = {
        "em": assessed.placement.values,
        "em_se": mixture.flatten(assessed.reported.standard_errors),
        **({"best_em": assessed.best.values} if assessed.is_given else {}),
        "map": sampled.values(sampled.map_theta) if sampled.draws.own_prior else np.nan,
        **{name: summary[name] for name in ("mean", "sd", "lower", "upper")},
        "z": assessed.placement.z,
        "r_hat_before": sampled.r_hat_before,
        **{name: summary[name] for name in ("r_hat", "ess_bulk", "ess_tail", "prior_shift")},
    }
    return _frame(columns, "parameter", mixture.names)


def _sampler(sampled: SampledPosterior) -> dict[str, Any]:
    draws, shifts = sampled.draws, abs(sampled.summary["prior_shift"])
    return {
        "sampler": draws.sampler,
        **sampled.health._asdict(),
        "divergences": sampled.health.divergences if "diverging" in draws.statistics else None,
        "max_r_hat_before": float(sampled.r_hat_before.max()),
        "healthy": not sampled.health.faults,
        "max_prior_shift": float(shifts.max()) if "total_log_prior" in draws.statistics else None,
        "settled": sampled.posterior.known.settled,
        "rounds": sampled.rounds,
        **draws.settings,
        "asked": sampled.asked,
        "unknowns": draws.unknowns,
    }


def _optima(assessed: Assessment) -> "pd.DataFrame":
    optima = assessed.own.optima
    summaries = [optimum.summary() for optimum in optima]
    columns: dict[str, Any] = {name: [each[name] for each in summaries] for name in summaries[0]}
    columns["rows_moved"] = [assessed.placement.rows_moved(optimum.theta) for optimum in optima]
    columns["is_estimate"] = np.arange(len(optima)) == assessed.optimum
    columns["accepted"] = [
        not optimum.degenerate and placement.accepted
        for optimum, placement in zip(optima, assessed.optima, strict=True)
    ]
    return _frame(columns, "optimum")


def _modes(assessed: Assessment) -> "pd.DataFrame":
    sampled, modes = assessed.sampled, assessed.sampled.posterior.modes
    numbers = np.arange(len(modes))
    columns = {
        "mass": np.nan if sampled.draws.masses is None else sampled.masses,
        "laplace_mass": [mode.laplace_mass for mode in modes],
        "sampled": sampled.is_sampled,
        "holds_estimate": numbers == assessed.placement.mode,
    }
    return _frame(columns, "mode")
