"""The command, or the Python, that makes a run again."""

import re
from itertools import groupby

import numpy as np

import mixcheck.em
from mixcheck.data import Observations, observe
from mixcheck.data.examples import example_named
from mixcheck.models import prior_for
from mixcheck.report.runs import Compared, Run, Selected, fit_of, is_given


def command(run: Run) -> str:
    return fit_of(run).command or _python(run)


def _python(run: Run) -> str:
    em = fit_of(run)
    if isinstance(run, Compared):
        module, function, saved = "compare", "compare", "saved.em"
    elif isinstance(run, Selected):
        module, function, saved = "compare", "select", "saved.best"
    else:
        module, function, saved = "em", "fit", "saved"

    # A file may have moved or changed, and an array had no name, but a run's folder has its rows.
    data = repr(em.data.source) if _is_example(em.data) else f"{saved}.data"
    families = run.families if isinstance(run, Selected) else [em.family]
    arguments = [data, _model(run)]
    arguments += [f"{name}={value!r}" for name, value in _options(run).items()]
    if is_given(run):
        arguments.append(f"estimate={saved}")
    has_own_draws = isinstance(run, Compared) and run.prior is None
    if has_own_draws:  # the user's model can't be saved, but its draws are
        arguments.append("idata=saved.idata")

    loads = is_given(run) or has_own_draws or data.startswith(saved)
    imports = [(f"mixcheck.{module}", function)]
    for kind in {*map(type, families), *(type(p.family) for f in families for p in f.parts)}:
        home = "mixcheck.em" if kind.__name__ in mixcheck.em.__all__ else kind.__module__
        imports.append((home, kind.__name__))
    if loads:
        imports.append(("mixcheck.compare", "load"))
    lines = [
        f"from {place} import {', '.join(name for _, name in names)}"
        for place, names in groupby(sorted(imports), key=lambda pair: pair[0])
    ]
    if loads:
        lines += ["", 'saved = load(".")  # this run\'s folder']
    lines += ["", f"run = {function}({', '.join(arguments)})"]
    return "\n".join(lines)


def _model(run: Run) -> str:
    family = repr(fit_of(run).family)
    if isinstance(run, Selected) and len(run.families) > 1:
        return repr(run.families)
    if isinstance(run, Compared) and run.selection and len(run.selection.families) > 1:
        return re.sub(r"\(covariance='\w+'\)", "()", family)  # for BIC to choose again
    return family


def _options(run: Run) -> dict[str, object]:
    em = fit_of(run)
    options: dict[str, object] = {} if isinstance(run, Compared) and run.selection else {"k": em.k}
    if em.mixture.held_weights is not None:
        options["held_weights"] = em.mixture.held_weights.tolist()
    if isinstance(run, Selected):
        options["k"] = run.table.index.unique("k").sort_values().tolist()
        options |= {"loo": True} if "elpd_loo" in run.table else {}
    if isinstance(run, Compared) and run.bootstrap:
        options["bootstrap"] = run.bootstrap["replicates"]
    if isinstance(run, Compared) and run.prior:
        usual = prior_for(em.family).numbers
        changed = {name: v for name, v in run.prior.numbers.items() if v != usual.get(name)}
        options |= {"prior": changed} if changed else {}
        options |= {"sampler": "pymc"} if run.posterior["sampler"] == "pymc" else {}
        options |= run.posterior["asked"]
    if em.effort != 1:
        options["effort"] = em.effort
    return options | {"seed": em.seed}


def _is_example(data: Observations) -> bool:
    if not example_named(data.source):
        return False
    whole = observe(data.source)
    return (
        whole.columns == data.columns
        and not data.levels
        and np.array_equal(whole.values, data.values)
    )
