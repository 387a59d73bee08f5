# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 2. Watermelon
#
# Thirty melons, each with a density and a sugar content: do they fall into three kinds? The data
# and the worked example are from Zhou Zhihua, *Machine Learning* (2016), data set 4.0. We derive EM
# for Gaussian components, reproduce the book's numbers, and watch the fit move.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import multivariate_normal

from drawing import WIDTH, draw_mixture, panels, set_style, slider
from mixcheck.data import observe
from mixcheck.em import Gaussian, fit

set_style()
melons = observe("watermelon")
X = melons.values

_, ax = plt.subplots(figsize=(WIDTH, 3.4))
ax.scatter(*X.T, color="0.4")
for number, melon in enumerate(X, start=1):
    ax.annotate(number, melon, xytext=(4, 2), textcoords="offset points", fontsize=8)
ax.set(xlabel="density", ylabel="sugar")
plt.show()

# %% [markdown]
# ## The two steps
#
# A row $x_i$ is now a vector of $d = 2$ numbers, and component $k$ is a Gaussian with mean $\mu_k$
# and covariance $\Sigma_k$:
#
# $$\log f_k(x) = -\dfrac{d}{2} \log 2\pi - \dfrac{1}{2} \log |\Sigma_k|
# -\dfrac{1}{2} (x - \mu_k)^T \Sigma_k^{-1} (x - \mu_k).$$
#
# Lesson 1's bound $B$ never used the form of $f_k$. So the E-step is unchanged, and so are the
# weights, $w_k = n_k / n$, where $n_k$ is the total of component $k$'s responsibilities. Only the
# rest of the M-step is new. For the mean,
#
# $$\dfrac{\partial B}{\partial \mu_k} = \Sigma_k^{-1} \sum_i r_{ik} (x_i - \mu_k) = 0
# \quad\Rightarrow\quad \mu_k = \dfrac{1}{n_k} \sum_i r_{ik}\, x_i.$$
#
# The covariance is easiest through its inverse, $P_k$. The derivative of $\log |P|$ is $P^{-1}$,
# and that of $a^T P a$ is $a a^T$, so
#
# $$\dfrac{\partial B}{\partial P_k} = \dfrac{n_k}{2} \Sigma_k - \dfrac{1}{2} S_k = 0
# \quad\Rightarrow\quad \Sigma_k = \dfrac{S_k}{n_k}, \qquad
# S_k = \sum_i r_{ik} (x_i - \mu_k)(x_i - \mu_k)^T.$$
#
# These are the ordinary mean and covariance, with each row counted by its share. The *scatter*
# $S_k$ is taken about the *new* mean.


# %%
def e_step(X, weight, mean, covariance):
    densities = [multivariate_normal(m, c).pdf(X) for m, c in zip(mean, covariance, strict=True)]
    shares = weight * np.column_stack(densities)
    return shares / shares.sum(axis=1, keepdims=True)


def m_step(X, r):
    size = r.sum(axis=0)
    mean = r.T @ X / size[:, None]
    offset = X[:, None] - mean
    scatter = np.einsum("ik,ika,ikb->kab", r, offset, offset)
    return {"weight": size / len(X), "mean": mean, "covariance": scatter / size[:, None, None]}


# %% [markdown]
# ## The textbook's first step
#
# The book starts with equal weights, the means on melons 6, 22 and 27 (counting from 1), and each
# covariance 0.1 times the identity.


# %%
def start_at(means):
    return {
        "weight": np.full(3, 1 / 3),
        "mean": means,
        "covariance": np.tile(0.1 * np.eye(2), (3, 1, 1)),
    }


start = start_at(X[[5, 21, 26]])
r = e_step(X, **start)
first = m_step(X, r)

print("melon 1's responsibilities:", r[0])
assert np.allclose(r[0], [0.219, 0.404, 0.377], atol=5e-4)
assert np.allclose(first["weight"], [0.361, 0.323, 0.316], atol=5e-4)
assert np.allclose(first["mean"], [[0.491, 0.251], [0.571, 0.281], [0.534, 0.295]], atol=1e-3)
pd.DataFrame(
    np.column_stack([first["weight"], first["mean"], first["covariance"][:, [0, 0, 1], [0, 1, 1]]]),
    columns=["weight", "mean density", "mean sugar", "var density", "covariance", "var sugar"],
)

# %% [markdown]
# The starting components are wider than the data, so each takes a good part of every melon, and the
# three new ones are nearly alike.
#
# ## The failure: zero over zero
#
# Our code agrees with the book. Now record the same melons in thousandths, as 697 in place of
# 0.697, and run the same program.

# %%
thousandths = 1000 * X
careless = start_at(thousandths[[5, 21, 26]])
with np.errstate(invalid="ignore"):
    r = e_step(thousandths, **careless)

print("melon 1's responsibilities:", r[0])
print(np.isnan(r).any(axis=1).sum(), "of 30 melons have none")
assert np.isnan(r).any(axis=1).sum() > 20

# %% [markdown]
# A variance of 0.1 is now tiny, and a typical melon lies hundreds of standard deviations from every
# mean. A 64-bit float can't hold a number below about $e^{-745}$, so all three densities round to
# 0. It takes only 39 standard deviations: one wild row can do it, and so can many columns.
#
# ## The cure: stay in logarithms
#
# Responsibilities depend only on the *ratios* of the densities. Put $a_k = \log w_k + \log f_k(x)$,
# and let $a^*$ be the largest of these. Dividing above and below by $e^{a^*}$,
#
# $$r_k = \dfrac{e^{a_k}}{\sum_j e^{a_j}} = \dfrac{e^{a_k - a^*}}{\sum_j e^{a_j - a^*}}.$$
#
# One term of the new denominator is exactly 1, so it can't vanish. SciPy calls this `softmax`.


# %%
def safe_e_step(X, weight, mean, covariance):
    logs = [multivariate_normal(m, c).logpdf(X) for m, c in zip(mean, covariance, strict=True)]
    return softmax(np.log(weight) + np.column_stack(logs), axis=1)


r = safe_e_step(thousandths, **careless)
print("melon 1's responsibilities:", r[0])
assert np.isfinite(r).all() and np.allclose(safe_e_step(X, **start), e_step(X, **start))

# %% [markdown]
# The arithmetic is now sound, though this is a different start: components so narrow give each
# melon wholly to the nearest mean. The 0.1 had units all along. `fit` works in logarithms, and when
# it chooses its own starts it scales them to the data.
#
# ## All the way up
#
# Back in the book's units, we take 100 steps by hand and 100 with `fit`.

# %%
by_hand = start
for _ in range(100):
    by_hand = m_step(X, safe_e_step(X, **by_hand))

plain = {"tol": 0, "accelerate": False}
book = fit(melons, Gaussian(), k=3, start=start, max_iter=100, **plain)

print(f"log-likelihood {book.log_likelihood:.3f}, weights {book.parameters['weight']}")
assert all(np.allclose(by_hand[name], book.parameters[name]) for name in by_hand)
assert abs(book.log_likelihood - 41.602) < 1e-3

# %% [markdown]
# The log-likelihood is positive because a density, unlike a probability, can exceed 1.
#
# Drag the slider, or use the arrow keys on it. Each ellipse lies two standard deviations from its
# mean, and each melon's colour is a blend by responsibility. On paper, you see the last step.

# %%
steps = book.steps


def frame(step):
    figure, (top, bottom) = plt.subplots(2, figsize=(WIDTH, 4.6), height_ratios=[2, 1])
    draw_mixture(top, X, steps[step], safe_e_step(X, **steps[step]))
    top.set(xlabel="density", ylabel="sugar", title=f"step {step}")
    bottom.plot(book.history, color="0.6")
    bottom.plot(step, book.history[step], "ko")
    bottom.set(xlabel="step", ylim=(31, 42.5), title=f"log-likelihood {book.history[step]:.2f}")
    return figure


slider(map(frame, [*range(20), *range(20, 101, 4)]), "EM step")

# %% [markdown]
# The first step leaps from below the chart to fit the cloud as a whole. Then the components slowly
# come apart. Near step 50 the climb all but stops, and it would be natural to go home. But some
# twenty steps later the clusters rearrange, and the log-likelihood gains a whole unit more. The
# green component ends with about five melons.

# %%
gain = np.diff(book.history)
print(f"step 50 gains {gain[49]:.4f}; the next fifty gain {gain[50:].sum():.4f}")
print("melons in each component:", 30 * book.parameters["weight"])
assert gain[49] < 0.002 and 0.9 < gain[50:].sum() < 1.1
assert round(30 * book.parameters["weight"][2]) == 5

# %% [markdown]
# ## The classic program
#
# The book's example fixes its three melons. The program that usually goes with it draws three at
# random as the means, and runs for 100 or 200 steps. Here it is, three times.

# %%
rng = np.random.default_rng(1)
heights = []
for ax in panels(3):
    chosen = rng.choice(30, size=3, replace=False)
    result = fit(melons, Gaussian(), k=3, start=start_at(X[chosen]), max_iter=200, **plain)
    heights.append(result.log_likelihood)
    draw_mixture(ax, X, result.parameters, result.responsibilities)
    title = f"from melons {(chosen + 1).tolist()}\nlog-likelihood {result.log_likelihood:.2f}"
    ax.set(xlabel="density", ylabel="sugar", title=title)
plt.show()
assert np.ptp(heights) > 0.1 and max(heights) > book.log_likelihood

# %% [markdown]
# The same program on the same melons gives different clusters. Some score higher than the book's,
# with components that look more like needles than kinds of melon. None of these runs has a bug in
# it. That is the subject of lesson 3.
#
# ## Exercises
#
# 1. Show that after any M-step the weighted average of the means is the mean of the data.
# 2. Suppose that all components share one covariance. Derive its M-step, and check it against
#    `Gaussian("tied")`.
# 3. Convert the melons *and the start* to thousandths. What happens to the responsibilities and to
#    the log-likelihood?
#
# ## Solutions
#
# **1.** Each row's responsibilities add to 1, so
#
# $$\sum_k w_k \mu_k = \sum_k \dfrac{n_k}{n} \dfrac{1}{n_k} \sum_i r_{ik}\, x_i =
# \dfrac{1}{n} \sum_i x_i.$$
#
# It makes a cheap test of any implementation.

# %%
centres = np.array([step["weight"] @ step["mean"] for step in steps[1:]])
print(centres[0], centres[-1], X.mean(axis=0))
assert np.allclose(centres, X.mean(axis=0))

# %% [markdown]
# **2.** One inverse $P$ now appears in every component's terms, so the derivatives add:
# $n \Sigma = S_1 + \dots + S_K$. The shared covariance is the average of the separate ones, by
# weight.

# %%
pooled = np.average(first["covariance"], axis=0, weights=first["weight"])
tied = fit(melons, Gaussian("tied"), k=3, start=start, max_iter=1, **plain)
print(pooled)
assert np.allclose(tied.parameters["covariance"], pooled)

# %% [markdown]
# **3.** Multiplying $d$ columns by $c$ multiplies $|\Sigma_k|$ by $c^{2d}$ and leaves the quadratic
# term alone. Every density is divided by $c^d$, so the responsibilities don't change, and the
# log-likelihood falls by $n d \log c$. Only *differences* in log-likelihood, on the same data, mean
# anything.

# %%
converted = careless | {"covariance": 1000**2 * start["covariance"]}
scaled = fit(thousandths, Gaussian(), k=3, start=converted, max_iter=100, **plain)
fall = book.log_likelihood - scaled.log_likelihood
print(f"falls by {fall:.3f}; n d log c = {30 * 2 * np.log(1000):.3f}")
assert np.isclose(fall, 30 * 2 * np.log(1000))
assert np.allclose(scaled.responsibilities, book.responsibilities)
