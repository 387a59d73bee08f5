"""`compare`: fit, sample, relabel, and judge."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.compare.case import Case
from mixcheck.compare.comparison import Comparison
from mixcheck.compare.estimates import read_estimate
from mixcheck.compare.findings import findings_of
from mixcheck.compare.judge import Judge
from mixcheck.compare.kernel_check import check_kernel
from mixcheck.compare.reference import Reference
from mixcheck.compare.sources import source_of
from mixcheck.compare.verdict import decide
from mixcheck.data import InputError
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em import bootstrap as run_bootstrap
from mixcheck.em.mixture import whole_number
from mixcheck.models import prior_for
from mixcheck.models.named_draws import Names
from mixcheck.models.posterior import Posterior
from mixcheck.models.priors import PriorLike
from mixcheck.models.sampling import given_settings

if TYPE_CHECKING:
    import pandas as pd

CHECKED_DRAWS = 4  # at which the kernel is held to SciPy


def compare(
    X: Any,
    family: Family,
    k: int,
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
    X, reading : the rows and how to read them, as in `mixcheck.data.observe`.
    family, k : the model, such as `Gaussian()` and 3.
    estimate : the fit to check, by default our own. It may be a `Fit`, a dict of parameters, a JSON
        file, or a fitted scikit-learn mixture, alone or in a Pipeline or a search.
    prior : a `Prior`, or a dict of the numbers to replace in the default one.
    held_weights : weights that are fixed, and not estimated.
    sampler : "fast", the default; or "pymc", which runs `pm.sample` on `build_model`'s model.
    model : your own `pm.Model` of this likelihood, to sample instead.
    idata : finished draws, to use instead: a DataTree, its netCDF file, or a dict of arrays.
    names : the variable of `model` or `idata` that holds each parameter, as in {"weight": "w"}.
    bootstrap : a number of parametric replicates, for standard errors.
    draws, tune, chains, target_accept : the sampler's settings. Unless `draws` is given, an
        unhealthy sampler tries again by itself.
    effort : multiplies the budget of the searches for the best optimum and for the modes.
    seed : the same one gives the same numbers.

    Returns
    -------
    The verdict with its findings, a table of the parameters, and the relabelled draws.
    """
    mixture = Mixture.of(X, family, k, held_weights, **reading)
    given = None if estimate is None else read_estimate(estimate, mixture)
    if whole_number("bootstrap", bootstrap, 0):
        whole_number("bootstrap", bootstrap, 2)
    if prior and (model is not None or idata is not None):
        raise InputError("Your model or draws have their own prior. Leave out prior.")
    posterior = Posterior(mixture, prior_for(family, prior), seed, effort)
    settings = given_settings(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    source = source_of(posterior, sampler, model, idata, names, settings)
    return check(Judge.of(posterior, source=source), given, bootstrap)


def check(judge: Judge, given: Fit | None = None, bootstrap: int = 0) -> Comparison:
    """Check what `read_estimate` returned, or else our own fit."""
    em = judge.own
    if given is not None:
        judge = judge.informed_by(given)
        own = judge.own
        em = replace(
            given, optima=own.optima, seed=own.seed, settled=own.settled, effort=own.effort
        )
    if not em.degenerate:  # SciPy refuses a collapsed covariance
        check_kernel(em.mixture, [em.table])
    reference = judge.reference
    check_kernel(em.mixture, reference.some_tables(CHECKED_DRAWS))

    case = Case(em.reordered(reference.order_for(em.table)), judge)
    em = case.estimate if given is None else replace(case.estimate, converged=case.converged)
    findings = findings_of(case, errors_of=em)
    verdict, reason = decide(case, findings)
    table, replicates = _table(case, em, given is not None), None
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
        idata=reference.idata,
        prior=reference.posterior.prior if reference.draws.own_prior else None,
        posterior=_sampler(reference),
        optima=_optima(case),
        modes=_modes(case),
        bootstrap=replicates,
    )


def _frame(columns: dict[str, Any], name: str, index: list[str] | None = None) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=index).rename_axis(name)


def _table(case: Case, em: Fit, given: bool) -> "pd.DataFrame":
    reference, mixture, summary = case.reference, case.estimate.mixture, case.reference.summary
    columns = {
        "em": case.standing.values,
        "em_se": mixture.flatten(em.standard_errors),
        **({"best_em": case.best.values} if given else {}),
        "map": reference.values(reference.map_table) if reference.draws.own_prior else np.nan,
        **{name: summary[name] for name in ("mean", "sd", "lower", "upper")},
        "z": case.standing.z,
        "r_hat_before": reference.r_hat_before,
        **{name: summary[name] for name in ("r_hat", "ess_bulk", "ess_tail", "prior_shift")},
    }
    return _frame(columns, "parameter", mixture.names)


def _sampler(reference: Reference) -> dict[str, Any]:
    draws, shifts = reference.draws, abs(reference.summary["prior_shift"])
    return {
        "sampler": draws.sampler,
        **reference.health._asdict(),
        "divergences": reference.health.divergences if "diverging" in draws.statistics else None,
        "max_r_hat_before": float(reference.r_hat_before.max()),
        "healthy": not reference.health.faults,
        "max_prior_shift": float(shifts.max()) if "total_log_prior" in draws.statistics else None,
        "settled": reference.posterior.survey.settled,
        "rounds": reference.rounds,
        **draws.settings,
        "unknowns": draws.unknowns,
    }


def _optima(case: Case) -> "pd.DataFrame":
    optima, names = case.own.optima, ("log_likelihood", "starts", "converged", "degenerate")
    columns = {name: [getattr(optimum, name) for optimum in optima] for name in names}
    columns["rows_moved"] = [case.standing.rows_moved(optimum.table) for optimum in optima]
    columns["is_estimate"] = np.arange(len(optima)) == case.optimum
    columns["accepted"] = [
        not optimum.degenerate and standing.accepted
        for optimum, standing in zip(optima, case.optima, strict=True)
    ]
    return _frame(columns, "optimum")


def _modes(case: Case) -> "pd.DataFrame":
    reference, modes = case.reference, case.reference.posterior.modes
    numbers = np.arange(len(modes))
    columns = {
        "mass": np.nan if reference.draws.masses is None else reference.masses,
        "laplace_mass": [mode.laplace_mass for mode in modes],
        "sampled": reference.sampled,
        "holds_estimate": numbers == case.standing.mode,
    }
    return _frame(columns, "mode")
