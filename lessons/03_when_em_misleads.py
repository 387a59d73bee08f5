# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 3. When EM misleads
#
# Lesson 1 proved that a step of EM never lowers the likelihood. That is all it proved. EM can
# settle on a low summit, climb a spike that means nothing, or move so slowly that it seems to have
# arrived. Each time, it returns numbers that look like any others.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

from drawing import draw_mixture, panels, set_style
from mixcheck.compare import compare
from mixcheck.data import observe
from mixcheck.em import Gaussian, Poisson, fit
from mixcheck.report import plot_optima

set_style()
plain = {"tol": 0, "accelerate": False}

# %% [markdown]
# ## Local optima
#
# The iris data are four measurements of 150 flowers from three species (Anderson 1935, Fisher
# 1936). We fit three Gaussians 200 times, each from three random flowers, and let every run
# converge.


# %%
def random_start(X, covariance, rng):
    return {
        "weight": np.full(3, 1 / 3),
        "mean": rng.choice(X, size=3, replace=False),
        "covariance": np.tile(covariance, (3, 1, 1)),
    }


iris = observe("iris")
rng = np.random.default_rng(0)
runs = [
    fit(iris, Gaussian(), k=3, start=random_start(iris.values, np.cov(iris.values.T), rng))
    for _ in range(200)
]
ends = pd.Series([round(run.log_likelihood, 2) for run in runs if not run.degenerate])
tally = ends.value_counts().rename_axis("log-likelihood").rename("runs")

assert ends.max() == -180.19 and tally.index[0] == -186.57 and tally[-180.19] < 50
tally.head(6).sort_index(ascending=False).to_frame()

# %% [markdown]
# These are the six commonest endings (we come to `degenerate` below). The best, −180.19, is not the
# most popular, so a vote among the runs would choose wrongly. Nor are the lower ones small
# variations on it. Here are two of the four columns.


# %%
def run_ending_at(height):
    return next(run for run in runs if round(run.log_likelihood, 2) == height)


for ax, height in zip(panels(3), [-180.19, -186.57, -193.14], strict=True):
    run = run_ending_at(height)
    run = run.reordered(run.parameters["mean"][:, 2].argsort())
    mean, covariance = run.parameters["mean"], run.parameters["covariance"]
    petals = {"mean": mean[:, 2:], "covariance": covariance[:, 2:, 2:]}
    draw_mixture(ax, iris.values[:, 2:], petals, run.responsibilities)
    ax.set(xlabel="petal length", ylabel="petal width", title=f"log-likelihood {height}")
plt.show()

# %% [markdown]
# **The cure is many starts.** If one start finds the best optimum with probability $q$, then $N$
# independent starts all miss it with probability $(1-q)^N$. To bring that below 1% takes
#
# $$N \;\geq\; \dfrac{\log 0.01}{\log (1-q)} \;\approx\; \dfrac{4.6}{q}$$
#
# starts. Given no `start`, `fit` tries many, of several kinds. It then disturbs the best, by
# merging and splitting components, and keeps a catalogue of where EM ended.

# %%
q = tally[-180.19] / len(runs)
print(f"q is about {q:.2f}, which calls for {np.ceil(np.log(0.01) / np.log(1 - q)):.0f} starts")

best = fit(iris, Gaussian(), k=3)
assert round(best.log_likelihood, 2) == -180.19
plot_optima(best)

# %% [markdown]
# Each stem is an optimum, as tall as the number of starts that ended there. A cross marks a
# degenerate one, which the next section explains. This is evidence and not proof: an optimum with a
# tiny $q$ may still be hiding. So `fit` goes on until separate attempts keep ending on the same
# best optimum, and reports `unsettled-search` if they don't.
#
# ## Collapse
#
# "Keep the highest" has a flaw. Here is lesson 2's classic program, 300 times, on the melons of
# Zhou (2016).

# %%
melons = observe("watermelon")
X = melons.values
melon_runs = [
    fit(melons, Gaussian(), k=3, start=random_start(X, 0.1 * np.eye(2), rng), max_iter=200, **plain)
    for _ in range(300)
]
highest = max(melon_runs, key=lambda run: run.log_likelihood)
proper = fit(melons, Gaussian(), k=3)

both = {"the highest run": highest, "what fit keeps": proper}
for ax, (name, run) in zip(panels(2), both.items(), strict=True):
    draw_mixture(ax, X, run.parameters, run.responsibilities)
    ax.set(xlabel="density", ylabel="sugar", title=f"{name}: {run.log_likelihood:.2f}")
plt.show()

assert highest.log_likelihood > proper.log_likelihood + 1
assert 30 * highest.parameters["weight"].min() < 4.5

# %% [markdown]
# The highest run owes its score to a needle: a component that has shrunk onto the line
# through a very few melons. And it can be beaten. Put one component on row 1 with covariance
# $\sigma^2 I$, and let another, $f_2$, cover everything. Keeping just one term of each row's sum,
#
# $$\ell \;\geq\; \log w_1 - \dfrac{d}{2} \log 2\pi - d \log \sigma +
# \sum_{i>1} \log w_2 f_2(x_i).$$
#
# As $\sigma$ shrinks, $-d \log \sigma$ grows without limit and nothing else changes.

# %%
broad = multivariate_normal(X.mean(axis=0), np.cov(X.T)).pdf(X)
for sigma in [1e-2, 1e-4, 1e-8, 1e-16, 1e-32]:
    spike = multivariate_normal(X[0], sigma**2).pdf(X)
    height = np.log(spike / 30 + broad * 29 / 30).sum()
    print(f"σ = {sigma:.0e}: log-likelihood {height:.1f}")
assert height > highest.log_likelihood + 50

# %% [markdown]
# So **the likelihood of a Gaussian mixture has no maximum**. What we want is its best *proper*
# local maximum, and that needs a judgement about what is proper. `fit` calls a component degenerate
# if it has too few rows to support a covariance, or if it is a thin needle of a few rows amid
# others. It sets those optima aside, and when it meets one it names the rows by their lines in the
# file. Line 1 is the header, so lines 6 and 8 are melons 5 and 7.

# %%
print(*(finding.message for finding in highest.findings))
print(sum(run.degenerate for run in melon_runs), "of 300 runs ended degenerate")
assert highest.degenerate and "lines 6, 8" in highest.findings[0].message

# %% [markdown]
# Now look again at the fit that it kept, in the second figure. One of its components is thin too.

# %%
for name, run in both.items():
    widths = np.sqrt(np.linalg.eigvalsh(run.parameters["covariance"])[:, 0].clip(0))
    size = 30 * run.parameters["weight"][widths.argmin()]
    print(f"{name}: {size:.1f} melons, and {widths.min() / widths.max():.0%} of the widest's width")
assert not proper.degenerate and 5 < size < 6 and 0.1 < widths.min() / widths.max() < 0.3

# %% [markdown]
# It rests on five or six melons, and is a fifth as wide as the widest. The rule lets that pass, and
# you may well not. No line between a needle and a narrow cluster can be right for all data, so
# "not degenerate" is a low bar. Lesson 5's posterior doesn't believe in this component.
#
# There are two other cures. A simpler model can remove the spikes (exercise 2), and so can a prior.
#
# ## Stopping early
#
# Hasselblad (1969) fitted two Poisson components to the number of death notices on each of 1,096
# days. The M-step for a Poisson rate is again a mean weighted by responsibility. We use a common
# rule: stop when a step gains less than 0.001.

# %%
start = {"weight": [0.5, 0.5], "rate": [1.0, 3.0]}
long = fit("deaths", Poisson(), k=2, start=start, max_iter=3000, **plain)
steps, gain = long.steps, np.diff(long.history)
stop = int(np.argmax(gain < 0.001)) + 1

for step in (stop, 3000):
    print(f"step {step:4}: weights {steps[step]['weight']}, rates {steps[step]['rate']}")
assert stop < 20 and steps[stop]["weight"][0] - steps[-1]["weight"][0] > 0.08

left, right = panels(2)
left.semilogx(range(1, 3001), long.history[1:])
left.set(xlabel="step", title="log-likelihood")
right.semilogx(range(1, 3001), [step["weight"][0] for step in steps[1:]])
right.set(xlabel="step", title="weight of component 0")
for ax in (left, right):
    ax.axvline(stop, color="0.5", linestyle=":")
    ax.xaxis.set_major_formatter("{x:g}")
plt.show()

# %% [markdown]
# At the dotted line the log-likelihood looks finished, but the weight has most of its journey still
# to make.
#
# To see why, write a step as a map $\theta_{t+1} = M(\theta_t)$, with the optimum $\theta^*$ as a
# fixed point. Near it $M$ is almost linear, so each step multiplies the error
# $e_t = \theta_t - \theta^*$ by the matrix of $M$'s derivatives. Soon only the direction with the
# largest eigenvalue $\lambda$ is left, and $e_{t+1} \approx \lambda e_t$. The more the components
# overlap, the closer $\lambda$ is to 1.
#
# The log-likelihood is quadratic near its top, so its gains shrink by $\lambda^2$ a step. After a
# gain of $g$, what remains is a geometric series:
#
# $$g \lambda^2 + g \lambda^4 + \dots = \dfrac{\lambda^2}{1 - \lambda^2}\, g.$$

# %%
rate = np.sqrt(gain[1000] / gain[999])
predicted = rate**2 / (1 - rate**2)
actual = gain[1001:].sum() / gain[1000]
print(f"λ = {rate:.4f}: {predicted:.0f} times the last gain should remain, and {actual:.0f} does")
assert actual > 100 and np.isclose(predicted, actual, rtol=0.05)

# %% [markdown]
# A small step shows only that EM is slow. **The cure is a tight tolerance, and acceleration to pay
# for it.** The regularity that makes EM slow also makes it predictable. From three successive
# points, form
#
# $$u = \theta_1 - \theta_0 = (\lambda - 1)\, e_0, \qquad
# v = \theta_2 - 2\theta_1 + \theta_0 = (\lambda - 1)^2 e_0.$$
#
# Then the stride $s = |u| / |v|$ is $1 / (1 - \lambda)$, and
#
# $$\theta_0 + 2 s u + s^2 v = \theta_0 - 2 e_0 + e_0 = \theta^*.$$
#
# This leap is SQUAREM (Varadhan and Roland, 2008). It is exact only in that ideal case, so `fit`
# keeps such a guess only if it climbs. Acceleration and a tolerance of $10^{-9}$ are the defaults.

# %%
slow = fit("deaths", Poisson(), k=2, start=start, accelerate=False)
fast = fit("deaths", Poisson(), k=2, start=start)
print(f"{slow.iterations} plain steps, or {fast.iterations} accelerated")
assert slow.iterations > 10 * fast.iterations and round(fast.log_likelihood, 3) == -1989.946
fast.summary()

# %% [markdown]
# Look at `em_se` too: the *standard errors*, which say how far each estimate may be off by chance
# (lesson 5). The ridge that slowed EM is flat because the data say little about the weight, and
# stopping early cost us less than one standard error. A slow fit is often a warning of a vague one.
#
# ## A second opinion
#
# Suppose that you were handed the third iris fit above, with no catalogue beside it. `compare`
# samples the posterior of the same model, without looking at the estimate, and only then judges it.
# The next two lessons explain how.

# %%
check = compare(iris, Gaussian(), k=3, estimate=run_ending_at(-193.14))
print(f"{check.verdict}. {check.reason}")
for code, message in check.findings:
    print(f"{code}: {message}")
assert check.verdict == "disagree" and "local-optimum" in dict(check.findings)

# %% [markdown]
# ## Exercises
#
# 1. Make one SQUAREM leap by hand from steps 500, 501 and 502 on the death notices. How many plain
#    steps is it worth?
# 2. Why can't components with one shared covariance collapse onto a melon? Try 100 random starts
#    with `Gaussian("tied")`.
# 3. A popular guard against collapse adds $10^{-6}$ to every variance. Fit Old Faithful (Azzalini
#    and Bowman, 1990), whose two columns are in minutes, then again in days. What would the guard
#    do?
#
# ## Solutions
#
# **1.** Nearly a thousand. Treat the parameters as one vector, leap, and see when plain EM first
# gets as close to the optimum.

# %%
path = np.array([[step["weight"][0], *step["rate"]] for step in steps])
u, v = path[501] - path[500], path[502] - 2 * path[501] + path[500]
s = np.linalg.norm(u) / np.linalg.norm(v)
leap = path[500] + 2 * s * u + s**2 * v

error = np.linalg.norm(path - path[-1], axis=1)
worth = np.argmax(error < np.linalg.norm(leap - path[-1])) - 502
print(f"s = {s:.0f}, and the leap is worth {worth} steps")
assert 900 < worth < 1000

# %% [markdown]
# **2.** To shrink one component is now to shrink them all. A row away from every mean then loses in
# proportion to $1/\sigma^2$, which outruns any gain in $\log \sigma$. Three means can't sit on
# thirty melons, so the likelihood is bounded. A component can still be left with a single melon,
# but it gains no spike from it.

# %%
tied = [
    fit(melons, Gaussian("tied"), k=3, start=random_start(X, 0.1 * np.eye(2), rng))
    for _ in range(100)
]


def narrowest(runs):
    return min(np.linalg.eigvalsh(run.parameters["covariance"]).min() for run in runs) ** 0.5


print(f"narrowest SD: {narrowest(melon_runs):.1e} when free, {narrowest(tied):.1e} when tied")
assert narrowest(tied) > 10 * narrowest(melon_runs)

# %% [markdown]
# **3.** The guard has units. In minutes it is negligible, but in days it is many times the true
# variance of an eruption's length, and would blur the clusters in that column. `fit` adds nothing,
# and finds the same clusters in either unit.

# %%
minutes = observe("faithful").values
in_minutes, in_days = (fit(rows, Gaussian(), k=2) for rows in (minutes, minutes / 1440))
for name, result in {"minutes": in_minutes, "days": in_days}.items():
    variance = result.parameters["covariance"][:, 0, 0].min()
    print(f"in {name}, the guard is {1e-6 / variance:.2g} times the narrower cluster's variance")
assert (in_days.parameters["covariance"][:, 0, 0] < 1e-7).all()
assert (in_minutes.labels == in_days.labels).all()
