"""`pm.sample` on a PyMC model: ours, or the user's. The chains never meet EM's kernels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.progress import progress
from mixcheck.em import Mixture, Parameters
from mixcheck.em.engine.native.threads import cores
from mixcheck.em.given import reorder
from mixcheck.em.streams import stream
from mixcheck.models.draws import Draws
from mixcheck.models.model import free_values, model_of
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.given import (
    Names,
    check_likelihood,
    read_draws,
    to_unconstrained,
    variables_for,
)

if TYPE_CHECKING:
    import pymc as pm

# PyMC has to learn the posterior's shape, which the fast sampler is told.
DEFAULTS: dict[str, Any] = {"tune": 1000, "target_accept": 0.95}
TRIAL_POINTS, TRIAL_SPREAD = 4, 0.1  # at which a user's likelihood is compared with ours
MOST_LABELLINGS = 24  # that are tried as a start
OFF_THE_TOP = 1e-9  # in each free parameter


@contextmanager
def _interpreted() -> Iterator[None]:
    """For graphs that run a few times, where compiling would be all of the wait."""
    from pytensor import config

    with config.change_flags(mode="FAST_COMPILE"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        yield


def _near_the_top(posterior: Posterior) -> Parameters:
    """Of the heaviest mode. At the very top a slope can be exactly 0, and nutpie won't start."""
    mixture = posterior.mixture
    step = stream(0, "off the top").normal(0, OFF_THE_TOP, mixture.n_parameters)
    return mixture.constrain(mixture.moved(posterior.modes[0].top.theta, step))


def draw_from_our_model(posterior: Posterior, stage: str = "", **given: Any) -> Draws:
    """Every chain starts at the top of the heaviest mode."""
    model, top = model_of(posterior.mixture, posterior.prior), _near_the_top(posterior)
    draws = _sample(posterior, model, None, free_values(model, top), stage, given)
    log_prior = posterior.log_prior(draws.theta)
    statistics = draws.statistics | {"total_log_prior": log_prior}
    return replace(draws, statistics=statistics, own_prior=True, likelihood_checked=True)


@dataclass(frozen=True, eq=False)
class UsersModel:
    """A pm.Model whose likelihood is that of our mixture, under any prior."""

    model: "pm.Model"
    names: Names | None
    likelihood_checked: bool

    @classmethod
    def of(cls, model: Any, mixture: Mixture, names: Names | None) -> "UsersModel":
        """Refuse a model that lacks our parameters, or has another likelihood."""
        import pymc as pm

        if not isinstance(model, pm.Model):
            raise InputError(f"model must be a pm.Model, not a {type(model).__name__}.")
        chosen = _variables(model, mixture, names)
        if model.discrete_value_vars:  # given the labels, a likelihood isn't the mixture's
            return cls(model, names, likelihood_checked=False)
        with progress("Checking the model's likelihood"):
            arrays, terms = _at_trial_points(model, [v for each in chosen.values() for v in each])
            points = to_unconstrained(mixture, chosen, arrays).each()
            check_likelihood(np.array([mixture.log_likelihood(theta) for theta in points]), terms)
        return cls(model, names, likelihood_checked=True)

    def draw(self, posterior: Posterior, stage: str = "", **given: Any) -> Draws:
        draws = _sample(posterior, self.model, self.names, self._start(posterior), stage, given)
        return replace(draws, likelihood_checked=self.likelihood_checked)

    def _start(self, posterior: Posterior) -> dict[str, Array]:
        """Our heaviest mode, as far as the model's free variables are our parameters.

        Its prior may tell the components apart, so they go in the order that it likes best.
        """
        from pymc.initial_point import make_initial_point_fn

        mixture, model = posterior.mixture, self.model
        top = _near_the_top(posterior)
        shapes, free = model.eval_rv_shapes(), {variable.name for variable in model.free_RVs}
        direct = {
            variable: name
            for name, (variable, *others) in _variables(model, mixture, self.names).items()
            if name in top and variable in free and not others
            if np.prod(shapes[variable]) == top[name].size
        }
        best, highest = {}, -np.inf
        with _interpreted(), np.errstate(all="ignore"):
            log_density = model.compile_logp()
            for order in islice(permutations(range(mixture.k)), MOST_LABELLINGS):
                ordered = reorder(top, order)
                start = {v: ordered[name].reshape(shapes[v]) for v, name in direct.items()}
                value = log_density(make_initial_point_fn(model=model, overrides=start)(0))
                if value > highest:
                    best, highest = start, value
        return best


def _variables(model: "pm.Model", mixture: Mixture, names: Names | None) -> dict[str, list[str]]:
    return variables_for(mixture, names, [variable.name for variable in model.unobserved_RVs])


def _at_trial_points(
    model: "pm.Model", variables: list[str]
) -> tuple[dict[str, Array], list[Array]]:
    """At a few random points: these variables, and the log of each observed term and potential."""
    factors = [*model.observed_RVs, *model.potentials]
    if not factors:
        raise InputError("The model observes no data.")
    rng = stream(0, "trial points")
    with _interpreted():
        outputs = model.replace_rvs_by_values([model[name] for name in variables])
        outputs += [term.sum() for term in model.logp(factors, sum=False)]
        evaluate = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
        centre = model.initial_point(random_seed=0)
    points = [
        {name: rng.normal(value, TRIAL_SPREAD, value.shape) for name, value in centre.items()}
        for _ in range(TRIAL_POINTS)
    ]
    results = [np.array(values) for values in zip(*map(evaluate, points), strict=True)]
    return dict(zip(variables, results, strict=False)), results[len(variables) :]


def _sample(
    posterior: Posterior,
    model: "pm.Model",
    names: Names | None,
    start: dict[str, Array],
    stage: str,
    given: dict[str, Any],
) -> Draws:
    import pymc as pm

    mixture, settings = posterior.mixture, posterior.settings(**DEFAULTS | given)
    # nutpie takes the models that NUTS can do alone, and would jitter a start out of its mode.
    unstarted = {variable for variable in model.free_RVs if variable.name not in start}
    compiling = {} if model.discrete_value_vars else {"jitter_rvs": unstarted}
    with progress(stage or "Compiling the PyMC model, which can take a minute, and sampling it"):
        trace = pm.sample(
            model=model,
            **settings,
            cores=min(settings["chains"], cores()),
            initvals=start,
            random_seed=stream(posterior.seed, f"pymc {settings}"),
            compile_kwargs=compiling,
            var_names=[v for each in _variables(model, mixture, names).values() for v in each],
            compute_convergence_checks=False,
            quiet=True,
        )
    sizes = trace["posterior"].sizes
    if (sizes["chain"], sizes["draw"]) != (settings["chains"], settings["draws"]):
        raise KeyboardInterrupt  # which pm.sample answers with half a trace
    return replace(read_draws(trace, mixture, names), settings=settings, sampler="pymc")
