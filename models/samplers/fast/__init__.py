"""The fast sampler: nutpie on MAP-EM's own compiled objective, over all the modes at once.

Read `sampler`, and then `target`, which is the density. `warp` sets it up from the modes.
"""
