"""Where the draws come from: the fast sampler, PyMC, or the user."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mixcheck.compare.draws.relabelled import SampledPosterior, relabelled
from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.data import InputError
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.given import Names, read_draws
from mixcheck.models.samplers.pymc import UsersModel
from mixcheck.models.sampling import sampler_named

type Source = Callable[[Posterior], SampledPosterior]


def source_of(
    posterior: Posterior,
    sampler: str | None,
    model: Any,
    idata: Any,
    names: Names | None,
    settings: dict[str, Any],
) -> Source:
    """Check these arguments of `compare`, before any long work."""
    if idata is not None:
        if settings or model is not None or sampler is not None:
            raise InputError("idata holds finished draws. Leave out the sampler and its settings.")
        draws = read_draws(idata, posterior.mixture, names)
        return lambda revealed: relabelled(revealed, draws)
    posterior.settings(**settings)
    if model is not None:
        if sampler not in (None, "pymc"):
            raise InputError("Only PyMC can sample your model. Leave out sampler.")
        draw = UsersModel.of(model, posterior.mixture, names).draw
        return partial(sample_until_healthy, draw=draw, **settings)
    if names:
        raise InputError("names is for the variables of idata, or of a model. Give one of those.")
    return partial(sample_until_healthy, draw=sampler_named(sampler or "fast"), **settings)
