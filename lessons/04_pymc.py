# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. The same model in PyMC
#
# EM returns one value of $\theta$. Bayes' rule returns a distribution, the *posterior*, which
# weighs every value by its prior and by how well it explains the data:
#
# $$p(\theta \mid x) \;\propto\; p(\theta)\, p(x \mid \theta).$$
#
# We can seldom write it down, so we explore it by *Markov chain Monte Carlo*, or MCMC. That is a
# random walk over $\theta$, arranged to spend time in each region in proportion to the posterior
# there. One such walk is a *chain*, and each place that it visits is a *draw*. The draws' mean and
# spread then stand for the posterior's.
#
# PyMC is a library for writing down a model and sampling it in this way, and ArviZ is one for
# examining the draws. This lesson writes the bag of coins in PyMC, meets the trouble that every
# mixture gives a sampler, and learns to read ArviZ's diagnostics.

# %%
import logging
import warnings
from itertools import product

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import xarray as xr
from scipy.optimize import linear_sum_assignment
from scipy.special import betaln, softmax
from scipy.stats import binom

from drawing import WIDTH, set_style
from mixcheck.compare import compare
from mixcheck.data import bag_of_coins, observe
from mixcheck.em import Binomial, fit
from mixcheck.models import build_model

set_style()
logging.getLogger("pymc").setLevel(logging.WARNING)
warnings.filterwarnings("ignore", "Dataset.to_array is deprecated")  # inside ArviZ's rank plot
bag = bag_of_coins(seed=2, p=[0.25, 0.5, 0.75], weight=[0.2, 0.4, 0.4], rows=300)
rows = bag.observations.values

# %% [markdown]
# ## Summing out the labels
#
# The story of the data has a label $z_i$ for every row, and we could sample those too. But PyMC's
# main sampler is NUTS, the No-U-Turn Sampler (Hoffman and Gelman, 2014). It flicks $\theta$ like a
# puck across the surface of the log-posterior, and lets it glide until it starts to turn back. That
# takes gradients, and a label has none. So we add over all $K^n$ ways of giving $n$ rows to $K$
# coins, which is called *marginalizing* the labels. It sounds hopeless, but each factor holds just
# one label, so the sum of products is a product of sums:
#
# $$p(x \mid \theta) = \sum_{z_1} \cdots \sum_{z_n} \prod_i w_{z_i} f_{z_i}(x_i) =
# \prod_i \sum_k w_k f_k(x_i).$$
#
# This takes $nK$ terms, and it is the very likelihood that EM climbs. On five rows we can afford
# both sides.


# %%
def joint(rows, weight, p):
    """w_k f_k(x_i), as (rows, K), or as (draws, rows, K) when given many draws."""
    heads, tosses = rows.T
    return weight[..., None, :] * binom.pmf(heads[:, None], tosses[:, None], p[..., None, :])


terms = joint(rows[:5], **bag.truth)
every_labelling = sum(terms[range(5), z].prod() for z in product(range(3), repeat=5))
print(f"243 labellings: {every_labelling:.6e}   15 terms: {terms.sum(axis=1).prod():.6e}")
assert np.isclose(every_labelling / terms.sum(axis=1).prod(), 1)

# %% [markdown]
# `pm.Mixture` computes that inner sum. For priors we take Dirichlet(1), which is flat over all
# weights that add to 1, and Beta(1, 1), which is flat over each chance.
#
# A `pm.Model` collects every variable that is declared inside its `with` block. A variable with no
# data is an unknown, and its distribution is its prior. The one that is given `observed` values is
# the likelihood. `coords` names the axes and lists their labels, and `dims` says which axes a
# variable has: so `p` is one number for each `cluster`, which here is a coin. `pm.Binomial.dist`
# declares no variable. It is only a distribution, for `pm.Mixture` to mix.


# %%
def coin_model(rows, k):
    heads, tosses = rows.T.astype(int)
    with pm.Model(coords={"cluster": range(k), "obs": range(len(rows))}) as model:
        weight = pm.Dirichlet("weight", np.ones(k), dims="cluster")
        p = pm.Beta("p", 1, 1, dims="cluster")
        coins = pm.Binomial.dist(n=tosses[:, None], p=p)  # (row, component): the last axis is mixed
        pm.Mixture("observed", w=weight, comp_dists=coins, observed=heads, dims="obs")
    return model


model = coin_model(rows, k=3)
raw = pm.sample(model=model, chains=6, random_seed=0, quiet=True)

# %% [markdown]
# ## The failure: label switching
#
# We ran six independent chains, each from its own random start. Here is ArviZ's summary of their
# draws.


# %%
def summarise(draws):
    table = az.summary(draws, ci_prob=0.95, round_to="none")
    table = table[["mean", "sd", "eti95_lb", "eti95_ub", "ess_bulk", "ess_tail", "r_hat"]]
    return table.round(3).astype({"ess_bulk": int, "ess_tail": int})


table = summarise(raw)
assert table["r_hat"].max() > 1.2 and table.loc["p[0]":, "sd"].max() > 0.08
table

# %% [markdown]
# The coins are 0.25, 0.5 and 0.75, and 15,000 tosses should leave little doubt of it. Yet the
# standard deviations are huge, and `r_hat`, which should be 1, is far above it. The *trace* of each
# chain, which is its draws in order, shows why.

# %%
one_above_another = {"col_wrap": 1, "figure_kwargs": {"figsize": (WIDTH, 4.8)}}


def plot_traces(draws):
    az.plot_trace(draws, var_names="p", **one_above_another).show()


plot_traces(raw)

# %% [markdown]
# Each colour is a chain. Every chain has found the three coins, but they disagree about which to
# call coin 0.
#
# None of them is wrong. Reordering the components only reorders the terms of each row's sum, and
# the prior treats all components alike. So for any permutation $\pi$,
#
# $$p(\pi\theta \mid x) = p(\theta \mid x).$$
#
# The posterior has $K! = 6$ copies of every peak, or *mode*. This is *label switching*, and a
# better sampler would make it worse: one that visited all six copies would give all three coins the
# same mean. "The chance of coin 0" has no meaning until we say which coin that is.
#
# ## The cure: relabel the draws
#
# We could sort each draw by $p$, and here that would work. But sorting needs one coordinate that
# keeps the components apart, and it fails quietly without one (exercise 1). Stephens (2000) instead
# recognises a component by *the rows that it holds*.
#
# Let $r_{ik}$ be one draw's responsibilities, and $q_{ik}$ a reference. Choose the permutation that
# brings them closest in Kullback–Leibler divergence:
#
# $$\sum_i \sum_k r_{i,\pi(k)} \log \dfrac{r_{i,\pi(k)}}{q_{ik}} =
# \mathrm{constant} - \sum_k \sum_i r_{i,\pi(k)} \log q_{ik}.$$
#
# The terms in $r \log r$ are the same in any order. What is left is one cost for each pairing of a
# reference component with a drawn one, and finding the cheapest pairing is a *linear assignment*
# problem. Then make $q$ the average of the relabelled responsibilities, and repeat.


# %%
def stephens(r, rounds=3):
    """For responsibilities (draws, rows, K), the order in which to read each draw's components."""
    reference = r[0]
    for _ in range(rounds):
        costs = -np.log(reference + 1e-12).T @ r
        orders = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        reference = np.take_along_axis(r, orders[:, None], axis=2).mean(axis=0)
    return orders


def reordered(idata, orders):
    """Any mixture's draws, with every variable's `cluster` axis in each draw's own order."""
    draws = idata.posterior.to_dataset()
    chains, length, k = (draws.sizes[dim] for dim in ("chain", "draw", "cluster"))
    order = xr.DataArray(orders.reshape(chains, length, k), dims=("chain", "draw", "new"))
    draws = draws.drop_vars("cluster").isel(cluster=order).rename(new="cluster")
    return xr.DataTree.from_dict({"posterior": draws.assign_coords(cluster=range(k))})


weight, p = (az.extract(raw, var_names=name).values.T for name in ("weight", "p"))
r = joint(rows, weight, p)
r /= r.sum(axis=2, keepdims=True)

orders = stephens(r)
by_mean = np.take_along_axis(p, orders, axis=1).mean(axis=0).argsort()  # once, for tidiness
relabelled = reordered(raw, orders[:, by_mean])
plot_traces(relabelled)

# %%
table = summarise(relabelled)
assert np.allclose(table.loc["p[0]":, "mean"], bag.truth["p"], atol=0.03)
assert table["r_hat"].max() <= 1.01 and table[["ess_bulk", "ess_tail"]].min(axis=None) > 400
table

# %% [markdown]
# The draws are the same, and now they make sense.
#
# ## Reading ArviZ
#
# The first four columns describe the posterior: its mean, its standard deviation, and an
# equal-tailed 95% interval (ArviZ's default is 89%). The others say whether to believe them.
#
# **R-hat** asks whether the chains agree. Let $W$ be the variance within a chain, and $V$ the
# variance of the chains' means. The pooled draws have variance about $W + V$, so
#
# $$\hat R \approx \sqrt{\dfrac{W + V}{W}}$$
#
# is 1 only when the chains overlap. ArviZ computes it on ranks, and on half-chains so as to catch
# drift. Ask for 1.01 or less, *after* relabelling (Vehtari and others, 2021).
#
# **ESS**, the effective sample size, allows for each draw resembling the last. If draws $t$ apart
# have correlation $\rho_t$, then adding up all the covariances among $N$ draws gives their mean a
# variance of
#
# $$\dfrac{\sigma^2}{N} \left( 1 + 2 \sum_{t \geq 1} \rho_t \right) =
# \dfrac{\sigma^2}{\mathrm{ESS}}.$$
#
# So ESS is the number of independent draws that would do as well. It can exceed $N$, since NUTS
# often makes $\rho_1$ negative. *Bulk* is for the centre and *tail* for the interval's ends. Ask
# for 400 of each.
#
# **Rank plots** show what R-hat sums up. Rank all the draws together: a healthy chain holds an even
# spread of ranks. Each line is one chain's departure from an even spread, so it should wander near
# zero. A chain that sits too high or too low makes an arch, and the p-value in the corner falls
# below 0.01 when the arch is beyond chance.

# %%
az.plot_rank(relabelled, var_names="p", **one_above_another).show()

# %% [markdown]
# **Divergences** are moves on which NUTS's simulated path broke down, usually in a narrow part of
# the posterior, which is then under-sampled. Ask for none, and raise `target_accept` if you get
# any. The **energy plot** compares the range of energies that a chain must cover with the size of
# its jumps in energy. The two curves should be of similar width, and the ratio of their variances,
# BFMI, above 0.3.

# %%
divergences = int(raw.sample_stats["diverging"].sum())
print(divergences, "divergences")
assert divergences == 0
az.plot_energy(raw, figure_kwargs={"figsize": (WIDTH, 2.6)}).show()

# %% [markdown]
# All of that checks the sampler, and none of it checks the model. For that, a **posterior
# predictive check** simulates new data from the draws and lays the real data over them. Labels
# don't matter here, so the raw draws will do.

# %%
predictive = pm.sample_posterior_predictive(
    raw.sel(draw=slice(None, None, 50)), model=model, random_seed=0, progressbar=False
)
az.plot_ppc_dist(predictive, kind="ecdf", figure_kwargs={"figsize": (WIDTH, 2.8)}).show()

spreads = predictive.posterior_predictive["observed"].std("obs")
assert spreads.min() < rows[:, 0].std() < spreads.max()

# %% [markdown]
# Each curve is the share of rows with at most so many heads. The data's dark curve lies among the
# simulated ones, as it should: this model made them.
#
# ## What the library does
#
# `build_model` returns the model that we wrote, as an ordinary `pm.Model`. `compare` samples its
# posterior, relabels the draws among themselves, and only then matches EM's estimate to them.
# Relabelling towards the estimate would bias the check in its favour. Its table sets EM's estimate,
# `em`, beside the posterior's `mean`. Lesson 5 explains the other columns.
#
# With `sampler="pymc"` it calls `pm.sample`, as we did. By default it runs a faster NUTS of its
# own. Where NUTS struggles, as it does with a spare component, it can turn to the *Gibbs sampler*,
# which keeps the labels. That is EM with chance in both steps: draw each row's label by its
# responsibilities, and then draw $\theta$ given those labels. It follows no path, so it has no
# divergences and no energy plot. R-hat and ESS judge it as before.

# %%
built = build_model(rows, Binomial(), k=3)
point = model.initial_point()
assert np.isclose(built.compile_logp()(point), model.compile_logp()(point))

check = compare(rows, Binomial(), k=3)
assert check.verdict == "agree"
assert (abs(check.table["mean"] - table["mean"]) < 0.3 * table["sd"]).all()
check

# %% [markdown]
# ## Exercises
#
# 1. Relabel the raw draws by sorting their *weights*. Does R-hat notice anything wrong?
# 2. Sample the five rows of lesson 1 (Do and Batzoglou, 2008) with two coins. Why does R-hat pass
#    with no relabelling, and what is wrong with the means?
# 3. With five rows the posterior can be had exactly. Find the mean of $p_0 + p_1$ by summing over
#    the 32 labellings, and check the sampler.
#
# ## Solutions
#
# **1.** Two of our coins have the same true weight, so sorting on it shuffles them from draw to
# draw. Every chain is shuffled alike, and R-hat is content. But `p[1]` and `p[2]` are each a blend
# of two coins, with a mean that belongs to neither. Diagnostics can show that something is wrong,
# never that all is right.

# %%
by_weight = summarise(reordered(raw, weight.argsort(axis=1)))
assert by_weight["r_hat"].max() < 1.02 and (by_weight.loc["p[1]":, "sd"] > 0.05).all()
by_weight.loc["p[0]":]

# %% [markdown]
# **2.** Five rows leave the two mirror-image modes joined by a low saddle, and each chain crosses
# it again and again. The chains agree, so R-hat passes. But the two coins get the same mean, where
# EM finds 0.79 and 0.51. Without relabelling, only quantities that ignore the labels, such as
# $p_0 + p_1$, make sense.

# %%
five = observe("two-coins").values
small = pm.sample(
    2000, model=coin_model(five, k=2), chains=4, target_accept=0.95, random_seed=0, quiet=True
)
chances = small.posterior["p"]

_, ax = plt.subplots(figsize=(WIDTH, 2.4))
ax.plot(chances[0, :200], label=["p[0]", "p[1]"], linewidth=1)
ax.set(xlabel="draw of the first chain", ylim=(0, 1.15))
ax.legend(ncols=2, loc="upper right")
plt.show()

print("EM:", fit(five, Binomial(), k=2).parameters["p"])
table = summarise(small)
assert table["r_hat"].max() < 1.02 and np.ptp(table.loc["p[0]":, "mean"]) < 0.05
table.loc["p[0]":]

# %% [markdown]
# **3.** Given the labels, coin $k$ has $n_k$ rows, $h_k$ heads and $t_k$ tails, and everything
# separates. The integral of $p^h (1-p)^t$ is the beta function $\mathrm{B}(h+1, t+1)$, and the
# weights integrate in the same way. So
#
# $$p(z \mid x) \;\propto\; \mathrm{B}(n_0+1, n_1+1) \prod_k \mathrm{B}(h_k+1, t_k+1),
# \qquad \mathrm{E}[p_k \mid z, x] = \dfrac{h_k + 1}{h_k + t_k + 2}.$$

# %%
holds = np.eye(2)[list(product(range(2), repeat=5))]  # (labelling, row, coin)
n, h, t = holds.sum(axis=1), five[:, 0] @ holds, (five[:, 1] - five[:, 0]) @ holds
mass = softmax(betaln(*(n.T + 1)) + betaln(h + 1, t + 1).sum(axis=1))
exact = mass @ ((h + 1) / (h + t + 2)).sum(axis=1)

sampled = float(chances.sum("cluster").mean())
print(f"exact {exact:.3f}, sampled {sampled:.3f}")
assert abs(exact - sampled) < 0.03
