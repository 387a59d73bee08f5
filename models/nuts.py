"""Run nutpie on a compiled target, outside the GIL."""

from typing import Any

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.threads import cores
from mixcheck.models.handle import Handle, evaluate, record
from mixcheck.models.target import Target


def run_nuts(
    target: Target, stage: str, chains: int, seed: int, **settings: Any
) -> tuple[Array, dict[str, Any]]:
    """What `record` kept, (chains, draws, recorded), and the sampler's statistics."""
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    modes, size, _ = target.roots.shape
    recorded = size + modes
    handle = Handle(target)
    model = CompiledPyMCModel(
        compiled_logp_func=evaluate.compiled,
        compiled_expand_func=record.compiled,
        # Chains start about as far apart as the posterior is wide, or further.
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        user_data=handle.block,
        shared_data={"handle": handle},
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
    with progress(stage, chains * (settings["tune"] + settings["draws"])) as update:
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
            trace = sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    statistics = {str(name): v.values for name, v in trace["sample_stats"].data_vars.items()}
    return trace["posterior"].data_vars["record"].values, statistics
