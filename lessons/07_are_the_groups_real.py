# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Are the groups real?
#
# Lesson 6 asked how many components fit best. That is another question than how many *kinds* of
# thing there are. A mixture can bend itself to any shape, so it will also find components in one
# population that merely isn't the shape we assumed.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import gamma, nbinom, poisson

from drawing import set_style
from mixcheck.compare import compare, select
from mixcheck.em import BetaBinomial, Binomial, Gaussian, NegativeBinomial, Poisson, StudentT, fit
from mixcheck.report import plot_data

set_style()

# %% [markdown]
# ## The failure: kinds of patient
#
# Each of 1,000 simulated patients visits the doctor at a rate of their own. The rates come from one
# smooth curve, a gamma with mean 6, so there are no kinds of patient. We fit Poisson mixtures.

# %%
rng = np.random.default_rng(0)
shape, mean = 2, 6
visits = rng.poisson(rng.gamma(shape, mean / shape, 1000))

kinds = select(visits, Poisson())
assert kinds.best_k == 3 and kinds.table.loc[1, "bic"] - kinds.best.bic > 1000
kinds.table[["log_likelihood", "bic"]].round(1)

# %% [markdown]
# BIC wants three components, and puts them over a thousand points ahead of one. It would be easy to
# name them the healthy, the frail and the chronic. Here is what they really are.

# %%
found, rates = kinds.best.parameters, np.linspace(0, 25, 200)
_, ax = plt.subplots()
ax.plot(rates, gamma(shape, scale=mean / shape).pdf(rates), "k", label="the true rates")
ax.vlines(found["rate"], 0, found["weight"] / 4, linewidth=4, label="the fitted components")
ax.set(xlabel="visits a year", yticks=[], ylim=(0, None))
ax.legend()
plt.show()

# %% [markdown]
# The components are a few points that stand in for a curve, as the bars of a histogram do. BIC made
# no mistake: it chose the best of the models that it was offered.
#
# ## The cure: offer it one population
#
# A Poisson's variance equals its mean. If the rate $\lambda$ itself varies, the counts vary more:
#
# $$\mathrm{Var}(x) = \mathrm{E}[\lambda] + \mathrm{Var}(\lambda).$$
#
# This is *overdispersion*. All that it shows is that the rates differ, and not that they come in
# groups. So let them follow a gamma with shape $a$ and mean $\mu$, and integrate where a mixture
# would add:
#
# $$p(x) = \int\, \dfrac{\lambda^x e^{-\lambda}}{x!}\, p(\lambda)\, d\lambda \;=\;
# \dfrac{\Gamma(x + a)}{x!\, \Gamma(a)}\, q^a (1 - q)^x, \qquad q = \dfrac{a}{a + \mu}.$$
#
# This is the *negative binomial*. Its variance is $\mu + \mu^2 / a$, and $1/a$ is called its
# *dispersion*. It has two parameters, where three Poissons have five.

# %%
by_integral = poisson.pmf(4, gamma(shape, scale=mean / shape).ppf(np.arange(0.5, 5000) / 5000))
assert np.isclose(by_integral.mean(), nbinom.pmf(4, shape, shape / (shape + mean)), rtol=1e-3)

both = select(visits, [Poisson(), NegativeBinomial()], k=4)
print(both.chosen, both.best.parameters)
assert both.best.family == NegativeBinomial() and both.best_k == 1
both.behind.unstack().round(1)

# %% [markdown]
# The table shows how far each BIC is above the best. One population wins, and its dispersion is
# near the true one half. `compare` tries this rival by itself, and says how to fit it.

# %%
check = compare(visits, Poisson(), k=3)
print(f"{check.verdict}: {dict(check.findings)['one-population']}")
assert compare(visits, NegativeBinomial(), k=1).verdict == "agree"

# %% [markdown]
# Each of the plain families has such a partner, made by letting a parameter vary from row to row.
#
# | Components | If this varies smoothly | one population is |
# |---|---|---|
# | Poisson | the rate | negative binomial |
# | binomial | the chance of heads | beta-binomial |
# | Gaussian | the variance | Student's t, with heavy tails |
#
# ## Skew
#
# Incomes, sizes and concentrations grow by factors, so it is their logarithms that are bell-shaped.
# Gaussians fitted to the raw values line up along the tail, each wider than the last.

# %%
incomes = pd.DataFrame({"income": rng.lognormal(3, 0.6, 2000)})
raw = select(incomes, Gaussian())
assert raw.best_k >= 3
plot_data(raw.best)

# %% [markdown]
# The rival here is one Gaussian for $y = \log x$. But its likelihood is a density of $y$, and can't
# be set beside a density of $x$. A small step $dx$ is a step $dy = dx / x$, and holds the same
# probability, so
#
# $$\log p(x) = \log p(y) + \log \dfrac{dy}{dx} = \log p(y) - \log x.$$
#
# That last term is the *Jacobian*. Leave it out, and any transform that shrinks the numbers wins.

# %%
logs = np.log(incomes)
on_logs = fit(logs, Gaussian(), k=1)
fair = on_logs.bic + 2 * logs["income"].sum()
print(f"BIC: groups {raw.best.bic:,.0f}; logs {on_logs.bic:,.0f}, or fairly {fair:,.0f}")
print(dict(raw.findings)["one-population"])
assert on_logs.bic < fair < raw.best.bic - 10

# %% [markdown]
# Scored fairly, one population still wins. `select` reaches the same finding by trying powers of
# the values, and a power near 0 bends them much as the logarithm does.
#
# ## Groups that survive
#
# Old Faithful's two kinds of eruption (Azzalini and Bowman, 1990) meet the same rivals.

# %%
geyser = compare("faithful", Gaussian(), k=2)
rivals = geyser.rivals.assign(behind=geyser.rivals["bic"] - geyser.em.bic)
assert geyser.verdict == "agree" and rivals.query("k == 1")["behind"].min() > 100
rivals[["model", "k", "behind"]].round(1)

# %% [markdown]
# The best single population is hundreds of points behind, since neither heavy tails nor a power of
# the values can make these two humps into one. That is evidence for groups, though not proof: only
# knowing the subject can say what they are.
#
# ## Exercises
#
# 1. Geissler (1889) counted the boys in 6,115 families of twelve. Two coins fit far better than
#    one. Are there two kinds of family?
# 2. Draw 2,000 values from Student's t with 3 degrees of freedom, and fit two Gaussians. How do
#    the two differ, and what does that suggest?
# 3. Simulate two real kinds of patient, whose rates vary about means of 6 and 72. Does the rival
#    now hide the groups?
#
# ## Solutions
#
# **1.** The data can't say. Two coins and one beta-binomial fit almost equally well, because both
# add just a little variance, and little else about them shows in twelve births. The families
# differ, and that is all we learn. With one parameter fewer, the rival is a little ahead on BIC.
# `compare` lists it, but so narrow a win makes no finding.

# %%
one, two = (fit("saxony", Binomial(), k) for k in (1, 2))
smooth = fit("saxony", BetaBinomial(), k=1)
print([round(each.log_likelihood, 1) for each in (one, two, smooth)])
assert two.log_likelihood > one.log_likelihood + 40
assert abs(two.log_likelihood - smooth.log_likelihood) < 1 and smooth.bic < two.bic
assert "one-population" not in dict(compare("saxony", Binomial(), k=2).findings)

# %% [markdown]
# **2.** They have nearly the same mean, and one is several times as wide. Components that lie one
# inside the other are the mark of heavy tails: the wide one is there for the far rows.

# %%
returns = rng.standard_t(3, 2000)
nested = fit(returns, Gaussian(), k=2)
sd = np.sqrt(nested.parameters["covariance"].ravel())
print("means", nested.parameters["mean"].ravel(), "SDs", sd)
assert np.ptp(nested.parameters["mean"]) < sd.min() < sd.max() / 2
assert fit(returns, StudentT(), k=1).bic < nested.bic

# %% [markdown]
# **3.** No. The rival is given components too, while they pay. Two negative binomials win, so the
# finding is about the components' shape, and not about their number.

# %%
two_kinds = rng.poisson(rng.gamma(6, 1, 1000) * np.repeat([1, 12], 500))
check = compare(two_kinds, Poisson(), k=2)
print(dict(check.findings)["wrong-shape"])
assert "one-population" not in dict(check.findings)
