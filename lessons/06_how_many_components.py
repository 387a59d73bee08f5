# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. How many components?
#
# So far someone has told us $K$. This lesson chooses it from the data in several ways. They don't
# always agree, because they answer different questions.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import chi2

from drawing import set_style
from mixcheck.compare import select
from mixcheck.em import Gaussian, Poisson, fit, simulate
from mixcheck.report import plot_data, plot_selection

set_style()

# %% [markdown]
# ## The failure: ask the likelihood
#
# We draw 150 points from three Gaussians, and fit from one to seven. We also score each fit on
# 20,000 fresh points from the same source, scaled to the same 150 rows.

# %%
truth = {
    "weight": [0.3, 0.3, 0.4],
    "mean": [[0, 0], [5, 0], [2, 5]],
    "covariance": np.tile(np.eye(2), (3, 1, 1)),
}
X = simulate(Gaussian(), truth, 150, seed=0).values
fresh = simulate(Gaussian(), truth, 20_000, seed=1).values

fits = {k: fit(X, Gaussian(), k) for k in range(1, 8)}
scores = pd.DataFrame(
    {
        "the fitted rows": {k: result.log_likelihood for k, result in fits.items()},
        "fresh rows": {k: 150 * result.log_density(fresh).mean() for k, result in fits.items()},
    }
)
scores.plot(marker="o", xlabel="K", ylabel="log-likelihood of 150 rows")
plt.show()
assert scores["the fitted rows"].is_monotonic_increasing and scores["fresh rows"].idxmax() == 3

# %% [markdown]
# On its own rows, every extra component helps. It could hardly be otherwise: split one component
# into two identical halves, and $K+1$ components fit exactly as well as $K$ did, before EM has even
# begun. But past three, the fit is learning accidents of the sample, and fresh rows punish it.
#
# ## The cure: charge for parameters
#
# Let $m$ be the number of free parameters. With full covariances in $d$ columns, it is $K - 1$ for
# the weights, $Kd$ for the means and $Kd(d+1)/2$ for the covariances.
#
# **AIC**, Akaike's information criterion, estimates the score on fresh rows. By lesson 5,
# $\hat\theta$ misses the truth by a Gaussian error $e$ with covariance $H^{-1}$, so $e^T H e / 2$
# averages $m/2$. On its own rows, the fit beats the truth by that much. On fresh rows it loses to
# the truth by the same amount. So $\ell(\hat\theta)$ flatters by $m$. By custom we double, and
# change the sign so that lower is better:
#
# $$\mathrm{AIC} = -2 \ell(\hat\theta) + 2m.$$
#
# **BIC**, the Bayesian information criterion, estimates the probability of the data under the
# model, with $\theta$ integrated out. Lesson 5's quadratic makes that a Gaussian integral:
#
# $$p(x \mid K) = \int\, e^{\ell(\theta)} p(\theta)\, d\theta \;\approx\;
# e^{\ell(\hat\theta)}\, p(\hat\theta)\, (2\pi)^{m/2}\, |H|^{-1/2}.$$
#
# Each of the $m$ rows of $H$ grows in proportion to $n$, so $|H|$ grows like $n^m$. Take logs, and
# keep only what grows with $n$:
#
# $$\mathrm{BIC} = -2 \ell(\hat\theta) + m \log n.$$
#
# **ICL**, the integrated completed likelihood, asks for clusters that can be told apart. It scores
# the rows together with their likeliest labels, and $p(x, z) = p(x)\, p(z \mid x)$, so it adds a
# charge for every row in doubt:
#
# $$\mathrm{ICL} = \mathrm{BIC} - 2 \sum_i \log \max_k r_{ik}.$$

# %%
chosen = select(X, Gaussian(), k=range(1, 8))
assert chosen.best_k == chosen.table["icl"].idxmin() == 3
assert chosen.table.loc[4:, "aic"].min() < chosen.table.loc[3, "aic"] + 4
chosen.table[["log_likelihood", "n_parameters", "aic", "bic", "icl"]].round(1)

# %% [markdown]
# BIC and ICL find the three components. AIC does little to discourage more. Both derivations
# assumed a single quadratic peak, and a spare component has none: it can go anywhere, and EM puts
# it on the luckiest clump. That gains about as much as AIC charges, and often more. BIC's
# derivation fails too, but its heavier charge is enough in practice.
#
# Real data are less tidy. Here are 272 eruptions of Old Faithful (Azzalini and Bowman, 1990).

# %%
geyser = select("faithful", Gaussian(), k=range(1, 7))
behind = geyser.table.loc[3, ["bic", "icl"]] - geyser.table.loc[2, ["bic", "icl"]]
print(f"K=3 is behind K=2 by {behind['bic']:.0f} on BIC, {behind['icl']:.0f} on ICL")
assert geyser.best_k == 2 and behind["bic"] < 4 and behind["icl"] > 20
plot_selection(geyser)

# %% [markdown]
# BIC can barely choose between two and three, and ICL is sure of two. There are two kinds of
# eruption, and a third Gaussian helps to describe their shape.
#
# ## A test that cries wolf
#
# Is the gain from one more component beyond chance? The usual test compares twice the gain with a
# $\chi^2$ distribution, with a degree of freedom for each extra parameter. In one column a second
# Gaussian adds three. Let us try that on data that have only one component.


# %%
def twice_the_gain(x):
    one, two = fit(x, Gaussian(), k=1), fit(x, Gaussian(), k=2, tol=1e-4)
    return 2 * (two.log_likelihood - one.log_likelihood)


rng = np.random.default_rng(0)
by_chance = np.array([twice_the_gain(rng.normal(size=(100, 1))) for _ in range(300)])
false_alarms = np.mean(by_chance > chi2(3).ppf(0.95))

grid = np.linspace(0, 20, 200)
_, ax = plt.subplots()
ax.hist(by_chance, bins=np.arange(21), density=True, alpha=0.5, label="simulated")
ax.plot(grid, chi2(3).pdf(grid), "k", label="χ², 3 degrees")
ax.set(xlabel="twice the gain from a second component", xticks=range(0, 21, 5))
ax.legend()
plt.show()

print(f"a 5% test finds a second component {false_alarms:.0%} of the time")
assert false_alarms > 0.09

# %% [markdown]
# The $\chi^2$ rests on the same quadratic peak. But one component is two with a weight of 0, which
# is on a boundary, and there the second mean and variance can be anything.
#
# The histogram shows the cure. Simulate from the *fitted* smaller model, refit both models to each
# replicate, and see where the real gain falls. This is the *parametric bootstrap*. If the smaller
# model is right, the real gain is one more draw among $R$ replicates, and is about equally likely
# to take any rank. So if $b$ replicates gain at least as much, the p-value is $(b+1)/(R+1)$.
#
# Here it is on the death notices of Hasselblad (1969). `lrt_p` is that p-value, for each $K$
# against the one before, and `loo` asks for one more method that we explain next.

# %%
deaths = select("deaths", Poisson(), k=range(1, 4), bootstrap=99, loo=True).table
assert deaths.loc[2, "lrt_p"] <= 0.02 and deaths.loc[3, "lrt_p"] > 0.2
deaths[["log_likelihood", "bic", "lrt_p"]].round(2)

# %% [markdown]
# A second component is beyond chance (0.01 is the least that 99 replicates can give), and a third
# adds next to nothing. In the table it adds nothing at all, since that fit only cuts a component in
# two. It isn't quite the best: a third rate of 0, for a few days that could have no notice, is 0.02
# higher. The search doesn't chase so small a gain, and no choice of $K$ turns on it.

# %%
start = {"weight": [0.01, 0.39, 0.6], "rate": [0.01, 1.3, 2.7]}
three = fit("deaths", Poisson(), k=3, start=start)
print(f"{three.log_likelihood:.3f}", three.parameters)
assert round(three.log_likelihood, 3) == -1989.927
assert np.isclose(deaths.loc[3, "log_likelihood"], deaths.loc[2, "log_likelihood"], atol=0.001)

# %% [markdown]
# ## Leave one out
#
# The Bayesian counterpart of fresh rows predicts each row from all the others, $x_{-i}$. That seems
# to need $n$ posteriors, but one will do. Removing row $i$ divides the posterior by that row's
# likelihood:
#
# $$p(\theta \mid x_{-i}) = p(\theta \mid x)\, \dfrac{p(x_i \mid x_{-i})}{p(x_i \mid \theta)}.$$
#
# Both sides integrate to 1 over $\theta$, and so
#
# $$\dfrac{1}{p(x_i \mid x_{-i})} =
# \mathrm{E} \left[ \dfrac{1}{p(x_i \mid \theta)} \right],$$
#
# an average over the draws that we already have. A few draws can dominate it, so ArviZ smooths the
# largest terms (Vehtari and others, 2017), and `pareto_warnings` counts the rows where that isn't
# enough. The sum of the log predictions is `elpd_loo`, and higher is better. `elpd_diff` is how far
# each is from the best, and has a standard error.

# %%
assert deaths.loc[2, "elpd_loo"] - deaths.loc[1, "elpd_loo"] > 6
assert abs(deaths.loc[3, "elpd_loo"] - deaths.loc[2, "elpd_loo"]) < 2
deaths[["elpd_loo", "elpd_diff", "elpd_diff_se", "pareto_warnings", "sampler_healthy"]].round(1)

# %% [markdown]
# Two components predict better than one, and three about as well as two. This is typical: the
# posterior averages over what a spare component might do, so it costs little. Leave-one-out levels
# off more than it peaks. Take the smallest $K$ on the level part. Spare components are also hard to
# sample, so treat a score as rough wherever `sampler_healthy` is false.
#
# | If you want | use |
# |---|---|
# | the number of components, believing the family | BIC, or the bootstrap for a p-value |
# | groups that rows can be sorted into | ICL |
# | a density that predicts well | leave-one-out, or fresh rows |
#
# ## Exercises
#
# 1. How many kinds of melon are there in lesson 2's data (Zhou, 2016)?
# 2. BIC gives the death notices two components. What does ICL give, and why?
# 3. Draw 100, 1,000 and 10,000 values from one skewed population, a Gamma(3). How many Gaussians
#    does BIC choose? Are they clusters?
#
# ## Solutions
#
# **1.** One, as far as thirty melons can show. Three components gain about 10 in log-likelihood for
# 12 more parameters, and BIC charges $\log(30)/2 = 1.7$ for each. The data illustrate an algorithm
# well, but they are no evidence of three kinds.

# %%
melons = select("watermelon", Gaussian(), k=range(1, 4))
assert melons.best_k == 1
assert 9 < melons.table.loc[3, "log_likelihood"] - melons.table.loc[1, "log_likelihood"] < 11
melons.table[["log_likelihood", "n_parameters", "bic"]].round(1)

# %% [markdown]
# **2.** One. The two rates, 1.3 and 2.7, overlap so much that a day's count seldom shows which it
# came from. The counts are not one Poisson, and they are not two separable groups either. Both
# criteria are right.

# %%
two = fit("deaths", Poisson(), k=2)
certainty = np.average(two.responsibilities.max(axis=1), weights=two.data.counts)
print(f"on average, a day's likeliest label has probability {certainty:.2f}")
assert deaths["bic"].idxmin() == 2 and deaths["icl"].idxmin() == 1 and certainty < 0.8
deaths[["bic", "icl"]].round(1)

# %% [markdown]
# **3.** The more rows, the more components. No finite mixture of Gaussians is a gamma, so each
# extra one gains in proportion to $n$, while BIC charges only in proportion to $\log n$. They are
# patches on a skewed curve with a single peak. Every method here assumes that the components have
# the right shape, so look at the fit before you name its parts. Lesson 7 puts that to a test.

# %%
skewed = np.random.default_rng(0).gamma(3, size=(10_000, 1))
choices = {n: select(skewed[:n], Gaussian(), k=range(1, 6)) for n in (100, 1000, 10_000)}
print({n: choice.best_k for n, choice in choices.items()})
assert choices[100].best_k < choices[10_000].best_k and choices[10_000].best_k >= 4
plot_data(choices[10_000].best)
