"""EM for any family, in compiled code.

Read `state` (what EM works on), `steps` (the responsibilities, the E-step and the M-step) and
`loop`, in that order. `acceleration`, `newton` and `charts` plug into those. `native` is machinery.
"""
