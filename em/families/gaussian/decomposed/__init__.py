"""The eight structures in which some of volume, shape and orientation are equal and others vary.

A component keeps its covariance twice: as the factor W that the E-step reads, and as the `parts`
from which W follows. So only the `m_step` is new. The free parameters are among the parts, and
`chart` takes a step in them to W, and a gradient back. `parameter` declares all this.
"""
