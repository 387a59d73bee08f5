# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. A point against a posterior
#
# EM gives a point, and a standard error can be hung on it. The posterior gives a whole
# distribution. They come from the same likelihood, so when should they agree? We follow one
# simulated bag from 30 rows to 3,000. It holds a rare coin and a common one, and we want the rare
# coin's weight.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import beta, binom, norm

from drawing import panels, set_style
from mixcheck.compare import compare
from mixcheck.em import Binomial, Gaussian, fit, simulate
from mixcheck.report import plot_data, plot_parameters

set_style()
truth = {"weight": [0.1, 0.9], "p": [0.2, 0.8]}
rows, labels = simulate(Binomial(), truth, 3000, trials=30, seed=2)
rare = int(np.sum(labels[:30] == 0))
print(rare, "of the first 30 rows came from the rare coin")
assert rare == 2

# %% [markdown]
# ## Where a standard error comes from
#
# Expand the log-likelihood about its maximum $\hat\theta$. The slope there is zero, so the first
# term that matters is the curvature $H$, the matrix of second derivatives with its sign changed:
#
# $$\ell(\theta) \approx \ell(\hat\theta) -
# \dfrac{1}{2} (\theta - \hat\theta)^T H\, (\theta - \hat\theta).$$
#
# If that is accurate, the likelihood has the shape of a Gaussian with covariance $H^{-1}$. The
# square roots of its diagonal are the standard errors, and the usual 95% interval reaches 1.96 of
# them to each side.
#
# ## The failure: a negative weight

# %%
estimate, error = fit(rows[:30], Binomial(), k=2).summary().loc["weight[0]"]
low, high = estimate - 1.96 * error, estimate + 1.96 * error
print(f"weight {estimate:.3f}, 95% interval from {low:.3f} to {high:.3f}")
assert low < 0

# %% [markdown]
# EM has made no mistake: it found the maximum. But the interval includes weights that can't exist,
# and it includes 0, though we have seen the rare coin twice. Nor is it a 95% interval. Repeat the
# experiment, and count how often it holds the true weight.


# %%
def covers(n, seed):
    again = simulate(Binomial(), truth, n, trials=30, seed=seed).values
    result = fit(again, Binomial(), k=2, start=truth)
    return abs(result.parameters["weight"][0] - 0.1) < 1.96 * result.standard_errors["weight"][0]


coverage = {n: np.mean([covers(n, seed) for seed in range(400)]) for n in (30, 3000)}
for n, share in coverage.items():
    print(f"{n:4} rows: the interval holds the truth {share:.0%} of the time")
assert coverage[30] < 0.88 and 0.91 < coverage[3000] < 0.985

# %% [markdown]
# ## The cure: keep the whole shape
#
# The posterior makes no quadratic approximation. Here it is at three sizes, under the Gaussian that
# EM's estimate and standard error imply.

# %%
checks = {n: compare(rows[:n], Binomial(), k=2) for n in (30, 300, 3000)}
weights = pd.DataFrame({n: check.table.loc["weight[0]"] for n, check in checks.items()}).T

axes = panels(3)
for ax, (n, row) in zip(axes, weights.iterrows(), strict=True):
    draws = checks[n].idata.posterior["weight"].sel(cluster=0).values.ravel()
    grid = row["em"] + row["em_se"] * np.linspace(-3.5, 5, 200)
    ax.hist(draws, bins=40, density=True, alpha=0.5, label="posterior")
    ax.plot(grid, norm.pdf(grid, row["em"], row["em_se"]), "k", label="EM")
    ax.set(xlabel="weight of the rare coin", yticks=[], title=f"{n:,} rows")
    ax.locator_params(axis="x", nbins=4)
axes[0].legend()
plt.show()

assert weights.loc[30, "lower"] > 0 and weights.loc[30, "z"] < -0.3
assert abs(weights.loc[3000, "z"]) < 0.15
assert np.isclose(weights.loc[3000, "em_se"], weights.loc[3000, "sd"], rtol=0.1)
weights[["em", "em_se", "mean", "sd", "lower", "upper", "z"]].rename_axis("rows")

# %% [markdown]
# At 30 rows the posterior is skewed, stays above zero, and has its mean well to the right of EM's
# point. At 3,000 the two are hard to tell apart. The column `z` measures the gap: EM's estimate
# less the posterior mean, in posterior standard deviations. `compare` also warns of the interval
# that failed.

# %%
print(dict(checks[30].findings)["unreliable-errors"])
assert not checks[3000].findings

# %% [markdown]
# ## Why they differ, and why they meet
#
# These coins are so unlike that each row's label is all but certain, and then we can do the sums.
# With $c$ rare rows out of $n$, the likelihood of the weight is $w^c (1-w)^{n-c}$. Under the flat
# prior the posterior is therefore Beta($c+1$, $n-c+1$). Its peak is EM's estimate, but its mean is
# not:
#
# $$\hat w = \dfrac{c}{n}, \qquad \mathrm{E}[w \mid x] = \dfrac{c+1}{n+2}, \qquad
# \mathrm{E}[w \mid x] - \hat w = \dfrac{1 - 2\hat w}{n+2}.$$
#
# The gap shrinks like $1/n$. The posterior's standard deviation shrinks only like $1/\sqrt{n}$. So
# the gap *in standard deviations* closes like $1/\sqrt{n}$: a hundred times the rows, a tenth of
# the `z`.

# %%
sizes = weights.index.to_numpy()
counts = np.array([np.sum(labels[:n] == 0) for n in sizes])
exact = beta(counts + 1, sizes - counts + 1)
by_formula = (counts / sizes - exact.mean()) / exact.std()

assert np.allclose(by_formula, weights["z"], atol=0.12)
pd.DataFrame({"z by formula": by_formula, "z by sampling": weights["z"]}).round(2)

# %% [markdown]
# The same holds far more widely. The log-posterior is $\ell(\theta) + \log p(\theta)$. The first
# term grows with $n$ and the second doesn't, so the posterior gathers within about $1/\sqrt{n}$ of
# $\hat\theta$. Over that distance the quadratic term of $\ell$ is of size 1, while the cubic term
# and the change in the prior are both of size $1/\sqrt{n}$. What remains is the Gaussian with
# covariance $H^{-1}$.
#
# This is the Bernstein–von Mises theorem. It needs a single maximum (apart from relabelling), away
# from any boundary, with curvature in every direction. And it is about the true maximum, not
# wherever EM happened to stop. That is what makes the comparison a useful check: each of lesson 3's
# failures can spoil the agreement.
#
# ## What the prior does
#
# A Dirichlet($\alpha$) prior multiplies the likelihood by $w_k^{\alpha - 1}$ for each component, so
# it is the flat prior with $\alpha - 1$ more rows from each. With $K$ components and certain
# labels, the posterior mean becomes
#
# $$\mathrm{E}[w_k \mid x] = \dfrac{n_k + \alpha}{n + K\alpha},$$
#
# an average of the data's $n_k / n$ and the prior's $1/K$, in which the prior counts as $K\alpha$
# rows. Take $\alpha = 10$, a firm belief that the coins are about equally common.

# %%
firm = {n: compare(rows[:n], Binomial(), k=2, prior={"concentration": 10}) for n in checks}
pulled = pd.DataFrame(
    {
        "EM": weights["em"],
        "flat prior": weights["mean"],
        "firm prior": [check.table.loc["weight[0]", "mean"] for check in firm.values()],
        "by formula": (counts + 10) / (sizes + 20),
    }
)
assert np.allclose(pulled["firm prior"], pulled["by formula"], atol=0.015)
assert "prior-pull" in dict(firm[30].findings) and "prior-pull" not in dict(firm[3000].findings)
print(dict(firm[30].findings)["prior-pull"])
pulled.rename_axis("rows").round(3)

# %% [markdown]
# Twenty imagined rows overwhelm the rare coin's two, and hardly matter among 3,000. When EM and the
# posterior differ, then, EM need not be at fault. `compare` says when the prior is the cause, by
# way of the MAP (*maximum a posteriori*), which is the posterior's own peak.
#
# A peak depends on the scale, and the library finds it on the sampler's, which is log-odds here.
# There even the flat prior acts as one more row of each kind. So the MAP isn't EM's $c/n$, but
# $(c+1)/(n+2)$: it has gone the whole way to the posterior's mean.

# %%
assert np.isclose(weights.loc[30, "map"], (rare + 1) / 32, atol=0.002)
weights.loc[[30], ["em", "map", "mean"]].round(3)

# %% [markdown]
# ## Thirty melons
#
# The melons of Zhou (2016) have 30 rows for 17 parameters. Here the prior has real work to do.
# Lesson 3's spike came from a factor $\sigma^{-d}$. The library's prior on a covariance includes a
# factor like $e^{-s^2 / 2\sigma^2}$, where $s$ is the step to which the data were rounded. That
# falls to zero faster than any power of $\sigma$ can grow, so the posterior has no spikes.

# %%
melons = compare("watermelon", Gaussian(), k=3)
print(melons.verdict, [finding.code for finding in melons.findings])
assert melons.verdict == "inconclusive" and "fewer-components" in dict(melons.findings)
plot_data(melons)

# %% [markdown]
# EM draws three confident ellipses, and the posterior's draws, in faint lines, are all over the
# place. The verdict is *inconclusive*: thirty melons don't pin down three clusters.
#
# Suppose that EM's three clusters were real, and that we had 3,000 melons from them.

# %%
harvest = simulate(Gaussian(), melons.em.parameters, 3000).values
plenty = compare(pd.DataFrame(harvest, columns=["density", "sugar"]), Gaussian(), k=3)
print(f"{plenty.verdict}. {plenty.reason}")
assert plenty.verdict == "agree"
assert np.allclose(plenty.table["em_se"], plenty.table["sd"], rtol=0.2)
plot_parameters(plenty, ["weight[0]", "weight[1]", "mean[1, sugar]", "covariance[1, sugar, sugar]"])

# %% [markdown]
# So what should you quote? When the two agree, EM's estimate with the *posterior's* interval. With
# hundreds of rows in each component, as here, the standard error gives the same one. With few, it
# gives the interval that failed at the top of this lesson, though the verdict may still be *agree*.
# When they don't agree, find out why before you quote anything.
#
# ## Exercises
#
# 1. Taking the labels as certain, compute exactly how often each 95% interval holds the true weight
#    of 0.1 at 30 rows. No simulation is needed.
# 2. Add lesson 1's bound $B$ to the log of a Beta($a$, $b$) prior on $p_k$, and derive the M-step
#    that climbs the posterior. What does it give for a coin that showed 10 heads in 10 tosses?
# 3. Is it the number of rows that matters? Compare EM with the posterior on 3,000 rows when the
#    rare coin's weight is 0.001.
#
# ## Solutions
#
# **1.** The count $c$ is binomial, so add up the probability of each count whose interval holds
# 0.1. The standard error's interval fails whenever $c \leq 1$, because a small estimate brings a
# small standard error with it. The posterior's interval isn't built to cover exactly 95% at any one
# truth, but it comes much closer.

# %%
c = np.arange(31)
chance, w = binom.pmf(c, 30, 0.1), c / 30
by_error = abs(w - 0.1) < 1.96 * np.sqrt(w * (1 - w) / 30)
lower, upper = beta(c + 1, 31 - c).interval(0.95)
by_posterior = (lower < 0.1) & (upper > 0.1)

print(f"standard error {chance @ by_error:.1%}, posterior {chance @ by_posterior:.1%}")
assert not by_error[:2].any() and chance @ by_error < 0.82 and chance @ by_posterior > 0.94

# %% [markdown]
# **2.** The prior adds $(a-1) \log p_k + (b-1) \log (1-p_k)$, which is the log-likelihood of $a-1$
# more heads and $b-1$ more tails. The E-step is unchanged, and
#
# $$p_k = \dfrac{\sum_i r_{ik}\, x_i + a - 1}{\sum_i r_{ik}\, m_i + a + b - 2}.$$
#
# With $a = b = 2$ that is 11/12, where maximum likelihood declares tails impossible. Changing to
# log-odds multiplies a density by $p(1-p)$, so the library's MAP under a flat prior is this same
# number.

# %%
lucky = compare(np.array([[5, 5], [5, 5]]), Binomial(), k=1).table.loc["p[0]"]
print(f"maximum likelihood {lucky['em']:.4f}, MAP {lucky['map']:.4f}")
assert np.isclose(lucky["em"], 1) and np.isclose(lucky["map"], 11 / 12, atol=1e-3)

# %% [markdown]
# **3.** For a small weight, the gap is about $1/n$ and the standard deviation about $\sqrt{c+1}/n$,
# so `z` is about $-1/\sqrt{c+1}$. The number of rows has cancelled. What counts is the number *in
# the component*, and a large data set can hold a small one.

# %%
sparse = simulate(Binomial(), truth | {"weight": [0.001, 0.999]}, 3000, trials=30, seed=3)
c = np.sum(sparse.labels == 0)
z = compare(sparse.values, Binomial(), k=2).table.loc["weight[0]", "z"]
print(f"{c} rare rows: z = {z:.2f}, against {-1 / np.sqrt(c + 1):.2f} by formula")
assert abs(z + 1 / np.sqrt(c + 1)) < 0.15
