"""EM only ever approaches the boundary of a range. This goes the rest of the way."""

from mixcheck.em.engine.loop import TOLERANCE, EMRun, objective_at
from mixcheck.em.mixture import Mixture


def snapped(mixture: Mixture, run: EMRun) -> EMRun:
    """The run's end, with each parameter on its boundary where that loses nothing."""
    for kind, _, units, span in mixture.product.declared.values():
        for chosen in kind.near_boundary(run.theta.components[:, span], units.d):
            components = run.theta.components.copy()
            components[:, span] = kind.to_boundary(components[:, span], chosen)
            theta = run.theta._replace(components=components)
            if objective_at(mixture.problem, theta) > run.objective - TOLERANCE:
                run = run._replace(theta=theta)
    return run
