"""The Gibbs sampler, which takes over from NUTS where spare components make funnels.

Read `sweep`, which is the method. `jump` adds moves between modes, and `sampler` runs the chains.
"""
