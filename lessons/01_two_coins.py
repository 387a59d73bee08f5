# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 1. Two coins
#
# Someone has two bent coins. Five times they pick one, toss it ten times, and tell you the number
# of heads, but never which coin it was. What is each coin's chance of heads? The puzzle and its
# five rows are from Do and Batzoglou (2008).
#
# If you knew the coins, you would count heads for each. If you knew the chances, you could tell the
# coins apart. The EM algorithm turns that circle into a method. Its name is that of its two steps:
# *expectation*, of which coin made each row, and *maximisation*, of the likelihood given that.
# It is due to Dempster, Laird and Rubin (1977).

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import binom

from drawing import panels, set_style
from mixcheck.data import bag_of_coins, observe
from mixcheck.em import Binomial, fit, recover, simulate

set_style()
rows = observe("two-coins").values
pd.DataFrame(rows.astype(int), columns=["heads", "tosses"])

# %% [markdown]
# ## The model
#
# Row $i$ has $x_i$ heads in $m_i$ tosses. Its coin, the hidden *label* $z_i$, is coin $k$ with
# probability $w_k$, and that coin shows heads with probability $p_k$. Write $\theta$ for all the
# $w_k$ and $p_k$. Not knowing the label, we add over its values, and the log-likelihood is
#
# $$\ell(\theta) = \sum_i \log \sum_k w_k f_k(x_i), \qquad
# f_k(x_i) = \binom{m_i}{x_i}\, p_k^{x_i} (1-p_k)^{m_i-x_i}.$$
#
# This is a *mixture*, with *components* $f_k$ and *weights* $w_k$. The sum inside the logarithm
# ties every parameter to every other, so setting the derivatives to zero gives equations that we
# can't solve directly.
#
# ## The failure: guess the labels
#
# Here is the obvious way round the circle. Give each row to the coin that explains it best, count
# heads for each coin, and repeat. To test it we simulate 100,000 rows from coins that we know, and
# even start it at the right answer.


# %%
def joint(rows, weight, p):
    """w_k f_k(x_i), with a row for each i and a column for each k."""
    heads, tosses = rows.T
    return weight * binom.pmf(heads[:, None], tosses[:, None], p)


half = np.array([0.5, 0.5])
truth = {"weight": half, "p": np.array([0.45, 0.65])}
many = simulate(Binomial(), truth, 100_000, trials=10).values

guess = truth["p"]
for _ in range(10):
    coin = joint(many, half, guess).argmax(axis=1)
    guess = np.bincount(coin, many[:, 0]) / np.bincount(coin, many[:, 1])

print("truth", truth["p"], " guessing the labels", guess)
assert guess[0] < 0.41 and guess[1] > 0.69

# %% [markdown]
# It walks away from the truth, and more rows won't bring it back. The two coins' counts overlap.
# Cutting them at a threshold hands the low coin's luckiest rows to the high coin, and the high
# coin's unluckiest to the low one, so the estimates are pushed apart.
#
# ## The cure: share each row
#
# A row that could have come from either coin should count partly for each. Let $r_{ik}$ be any
# positive shares that add to 1 over $k$. The logarithm is concave, so the log of an average is at
# least the average of the logs (Jensen's inequality):
#
# $$\ell(\theta) = \sum_i \log \sum_k r_{ik} \dfrac{w_k f_k(x_i)}{r_{ik}} \;\geq\;
# \sum_i \sum_k r_{ik} \log \dfrac{w_k f_k(x_i)}{r_{ik}} = B(r, \theta).$$
#
# The bound $B$ has no sum inside its logarithm. EM raises it over $r$ and over $\theta$ in turn.
#
# **The E-step**, for expectation, chooses $r$. The bound touches $\ell$ when the ratio being
# averaged is the same for every $k$, that is, when
#
# $$r_{ik} = \dfrac{w_k f_k(x_i)}{\sum_j w_j f_j(x_i)}.$$
#
# This is Bayes' rule for the probability that row $i$ came from coin $k$. It is called the coin's
# *responsibility* for the row.
#
# **The M-step**, for maximisation, chooses $\theta$. With $r$ fixed, each $p_k$ has its own terms
# of $B$:
#
# $$\dfrac{\partial B}{\partial p_k} =
# \sum_i r_{ik} \left( \dfrac{x_i}{p_k} - \dfrac{m_i - x_i}{1 - p_k} \right) = 0
# \quad\Rightarrow\quad p_k = \dfrac{\sum_i r_{ik}\, x_i}{\sum_i r_{ik}\, m_i}.$$
#
# That is heads over tosses, with each row counted by its share. The weights must add to 1, so they
# need a Lagrange multiplier $\lambda$. Let $n_k$ be the total of coin $k$'s shares. Then
# $n_k / w_k = \lambda$ for every $k$, and adding up shows that $\lambda$ is $n$, the number of
# rows. So $w_k = n_k / n$.
#
# **A step never goes down.** The new $\ell$ is at least the bound at the new $\theta$. The M-step
# made that at least the bound at the old $\theta$, and the E-step made that equal to the old
# $\ell$.
#
# $$\ell(\theta_{\mathrm{new}}) \;\geq\; B(r, \theta_{\mathrm{new}}) \;\geq\;
# B(r, \theta_{\mathrm{old}}) \;=\; \ell(\theta_{\mathrm{old}})$$
#
# ## One step on five rows
#
# Do and Batzoglou start from $p = (0.6, 0.5)$, and hold the weights at one half.


# %%
def e_step(rows, weight, p):
    shares = joint(rows, weight, p)
    return shares / shares.sum(axis=1, keepdims=True)


def m_step(rows, r):
    heads, tosses = rows.T
    return r.mean(axis=0), (heads @ r) / (tosses @ r)


start = {"weight": half, "p": np.array([0.6, 0.5])}
r = e_step(rows, **start)
pd.DataFrame({"heads": rows[:, 0].astype(int), "coin 0": r[:, 0], "coin 1": r[:, 1]})

# %% [markdown]
# Nine heads count mostly for coin 0, and five heads a little more for coin 1. Now the M-step,
# beside the library's. With `tol=0` and `accelerate=False`, `fit` takes exactly `max_iter` of these
# plain steps.

# %%
_, p = m_step(rows, r)
plain = {"tol": 0, "accelerate": False}
ten = fit(rows, Binomial(), k=2, start=start, held_weights=half, max_iter=10, **plain)

print("one step by hand", p)
print("one step by fit ", ten.steps[1]["p"])
print("ten steps       ", ten.parameters["p"])
assert np.allclose(p, ten.steps[1]["p"]) and np.allclose(p, [0.7130, 0.5813], atol=1e-4)
assert np.allclose(ten.parameters["p"], [0.7967, 0.5197], atol=1e-4)
assert (np.diff(ten.history) >= 0).all()

# %%
heads_chance = np.linspace(0.3, 0.95, 100)
p0, p1 = np.meshgrid(heads_chance, heads_chance)
surface = sum(np.log((binom.pmf(x, m, p0) + binom.pmf(x, m, p1)) / 2) for x, m in rows)

left, right = panels(2)
levels = surface.max() - np.geomspace(6, 0.05, 9)
left.contour(p0, p1, surface, levels, colors="0.8", linestyles="-")
left.plot(*np.array([step["p"] for step in ten.steps]).T, "o-")
left.set(xlabel="p of coin 0", ylabel="p of coin 1", title="The path over the log-likelihood")
right.plot(ten.history, "o-")
right.set(xlabel="step", ylabel="log-likelihood", title="Its height")
plt.show()

# %% [markdown]
# Every step climbs. The grey contours have a second summit, the mirror image of the first: the same
# two coins with their names exchanged. EM can ignore it, but lesson 4 can't.
#
# Does sharing cure the bias? Here are the 100,000 rows again.

# %%
shared = fit(many, Binomial(), k=2, held_weights=half).parameters["p"]
print("truth", truth["p"], " guessing the labels", guess, " EM", shared)
assert np.allclose(shared, truth["p"], atol=0.01)

# %% [markdown]
# ## The bag of coins
#
# Nothing in the derivation needed two coins, equal weights or ten tosses. A classic exercise fills
# a bag with three coins whose chances are drawn from Beta(3, 3), and whose weights are Gamma(2, 1)
# draws scaled to add to 1. Each of 3,000 rows picks a coin and tosses it Poisson(50) times. EM
# starts from equal weights and chances drawn between 0.25 and 0.75, and takes 30 steps.
#
# The fit may list the coins in any order, so `recover` first matches them to the true ones.


# %%
def classic(seed):
    rng = np.random.default_rng(seed)
    bag = bag_of_coins(rng)
    start = {"weight": np.full(3, 1 / 3), "p": rng.uniform(0.25, 0.75, 3)}
    result = fit(bag.observations, Binomial(), k=3, start=start, max_iter=30, **plain)
    return bag, result, recover(result, bag.truth, bag.labels)


bag, result, found = classic(seed=2)

print(f"{found.right_share:.1%} of the rows are given the right coin")
assert np.allclose(found.estimate["p"], found.truth["p"], atol=0.02)
assert np.allclose(found.estimate["weight"], found.truth["weight"], atol=0.04)
pd.DataFrame(
    {
        "true p": found.truth["p"],
        "fitted p": found.estimate["p"],
        "true weight": found.truth["weight"],
        "fitted weight": found.estimate["weight"],
    }
).rename_axis("coin")

# %% [markdown]
# The chances and the weights are recovered well, and yet about one row in nine gets the wrong coin.
# Here are the first rows.

# %%
matched = result.reordered(found.order)
listing = pd.DataFrame(bag.observations.values.astype(int), columns=["heads", "tosses"])
listing["true coin"] = bag.labels
listing["likeliest coin"] = matched.labels
listing["its responsibility"] = matched.responsibilities.max(axis=1)
assert 0.86 < found.right_share < 0.91
listing.head(10)

# %% [markdown]
# Those mistakes are not EM's. Some rows do look more like another coin's, and even the true
# parameters mislabel them.

# %%
best_possible = np.mean(e_step(bag.observations.values, **bag.truth).argmax(axis=1) == bag.labels)
print(f"right coin: {found.right_share:.1%} by the fit, {best_possible:.1%} by the true parameters")
assert abs(found.right_share - best_possible) < 0.01

# %% [markdown]
# We chose a bag whose coins are well apart. Exercise 3 tries the others.
#
# ## Exercises
#
# 1. Free the weights on the five rows. Can the log-likelihood be lower than with the weights held?
# 2. Start both coins at $p = 0.5$. Work out where EM goes before you run it.
# 3. Run the classic program on 200 bags. How often are all three chances within 0.02 of the truth,
#    and what do the failures have in common?
#
# ## Solutions
#
# **1.** Not at the maximum, since the held weights are among the free ones. Here freedom gains very
# little.

# %%
held = fit(rows, Binomial(), k=2, start=start, held_weights=half)
free = fit(rows, Binomial(), k=2, start=start)
print(free.parameters, f"gains {free.log_likelihood - held.log_likelihood:.4f}")
assert 0 < free.log_likelihood - held.log_likelihood < 0.01
assert np.allclose(free.parameters["p"], [0.7934, 0.5139], atol=1e-4)

# %% [markdown]
# **2.** Equal coins explain every row equally well, so $r_{ik} = w_k$. That cancels in the M-step,
# and both coins move to the overall share of heads, 33/50. They are equal again, so they stay
# there. In the figure above, this is the saddle between the two summits. EM can't break a tie: the
# start must.

# %%
tied = fit(rows, Binomial(), k=2, start={"weight": half, "p": half}, max_iter=100, **plain)
print(tied.parameters["p"], *(finding.message for finding in tied.findings))
assert np.allclose(tied.parameters["p"], 33 / 50)

# %% [markdown]
# **3.** In fewer than half of them: about 38%. To see what the failures share, sort the bags by the
# gap between their two closest coins.

# %%
bags = pd.DataFrame(
    {
        "gap": np.diff(found.truth["p"]).min(),
        "recovered": abs(found.estimate["p"] - found.truth["p"]).max() < 0.02,
    }
    for _, _, found in map(classic, range(200))
)
by_gap = bags.groupby(pd.cut(bags["gap"], [0, 0.05, 0.15, 1]))["recovered"].agg(["size", "mean"])
assert abs(bags["recovered"].mean() - 0.38) < 0.02
assert by_gap["mean"].iloc[0] < 0.6 and by_gap["mean"].iloc[-1] > 0.7
by_gap.set_axis(["bags", "share recovered"], axis=1)

# %% [markdown]
# Close coins are the main trouble. Fifty tosses measure a chance only to about 0.07, so the rows
# say little about which of two close coins made them, and EM crawls. Lesson 3 explains the crawl.
