"""Run nutpie on a compiled target, outside the GIL."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixcheck.data.progress import progress
from mixcheck.em.threads import cores
from mixcheck.models.target import Handle, Target, nutpie_log_density, nutpie_record

if TYPE_CHECKING:
    import xarray as xr


def run_nuts(target: Target, chains: int, seed: int, **settings: Any) -> "xr.DataTree":
    """The posterior group holds `record`, which `nutpie_record` describes."""
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    modes, size, _ = target.roots.shape
    recorded = size + (2 * modes if modes > 1 else 0)
    handle = Handle(target)
    model = CompiledPyMCModel(
        compiled_logp_func=nutpie_log_density.compiled,
        compiled_expand_func=nutpie_record.compiled,
        # Chains start about as far apart as the posterior is wide, or further.
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        user_data=handle.block,
        shared_data={"handle": handle},  # type: ignore[dict-item]
        shared_var_keys={},
        n_expanded=recorded,
        shape_info=(["record"], [slice(recorded)], [(recorded,)]),
        logp_func=None,
        expand_func=None,
        dims={},
        _n_dim=size,
        _shapes={"record": (recorded,)},
        _coords={},
    )
    with progress(
        "Sampling the posterior", chains * (settings["tune"] + settings["draws"])
    ) as update:
        # nutpie's own wait would answer Ctrl-C with half a trace.
        sampler = nutpie.sample(
            model,
            chains=chains,
            cores=min(chains, cores()),
            seed=seed,
            save_warmup=False,
            blocking=False,
            progress_bar=False,
            progress_callback=lambda states: update(sum(s.finished_draws for s in states)),
            **settings,
        )
        try:
            return sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
