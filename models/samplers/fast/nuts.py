"""Run nutpie on a compiled target, outside the GIL."""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.engine.native.compiled import compile_kernel
from mixcheck.em.engine.native.threads import cores
from mixcheck.models.samplers.fast.callbacks import EVALUATE, RECORD, evaluate, record, user_data
from mixcheck.models.samplers.fast.target import Target

START_SPREAD = 2  # chains start about as far apart as the posterior is wide, or further


class Chains(NamedTuple):
    """One after another."""

    z: Array  # (draws, free parameters)
    chance: Array  # (draws, modes): that each mode made z
    statistics: dict[str, Any]  # nutpie's own


def run_nuts(target: Target, stage: str, chains: int, seed: int, **settings: Any) -> Chains:
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    modes, size, _ = target.roots.shape
    recorded, packed = size + modes, user_data(target)  # which must outlive the chains

    def start(chain_seed: int) -> Array:
        return np.random.default_rng(chain_seed).uniform(-START_SPREAD, START_SPREAD, (size,))

    model = CompiledPyMCModel(
        compiled_logp_func=compile_kernel(evaluate, EVALUATE),
        compiled_expand_func=compile_kernel(record, RECORD),
        initial_point_func=start,
        user_data=packed,
        shared_data={},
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
    records = trace["posterior"].data_vars["record"].values.reshape(-1, recorded)
    return Chains(np.ascontiguousarray(records[:, :size]), records[:, size:], statistics)
