# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. Latent classes, with missing answers
#
# A survey asks six questions, each answered yes or no. People who say yes to one tend to say yes to
# the others. A *latent class* model explains that by kinds of people, whom we never see. It is
# lesson 1's bag of coins again, but each class has a coin for every question. And, as in any real
# survey, some answers are missing.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import softmax

from drawing import set_style
from mixcheck.compare import compare
from mixcheck.em import Categorical, fit
from mixcheck.report import plot_profiles

set_style()
rng = np.random.default_rng(0)
questions = ["smokes", "drinks", "speeds", "bets", "fights", "steals"]
cautious, bold = [0.1, 0.3, 0.2, 0.1, 0.1, 0.05], [0.9, 0.9, 0.8, 0.6, 0.5, 0.4]
true_p = np.array([cautious, bold])
classes = rng.choice(2, 5000, p=[0.6, 0.4])
answers = (rng.random((5000, 6)) < true_p[classes]).astype(float)

# %% [markdown]
# ## The model
#
# Let $x_{ij}$ be 1 if person $i$ says yes to question $j$, as those of class $k$ do with chance
# $p_{kj}$. The one assumption is *local independence*: within a class, one answer says nothing
# about another. So a component is a product,
#
# $$f_k(x_i) = \prod_j p_{kj}^{x_{ij}} (1 - p_{kj})^{1 - x_{ij}}.$$
#
# The answers go together only because the classes are mixed.

# %%
among_all = np.corrcoef(answers[:, :2].T)[0, 1]
within = [np.corrcoef(answers[classes == k, :2].T)[0, 1] for k in (0, 1)]
print(f"smoking with drinking: {among_all:.2f} among all, {np.round(within, 2)} in each class")
assert among_all > 0.4 and np.abs(within).max() < 0.06

# %% [markdown]
# ## The failure: drop the incomplete rows
#
# Everyone answers the first question. But smokers are in a hurry, and skip each of the others one
# time in four, where the rest skip one in thirty. The usual remedy is to keep the complete rows.

# %%
skips = np.where(answers[:, :1] == 1, 1 / 4, 1 / 30) * (np.arange(6) > 0)
seen = np.where(rng.random(answers.shape) < skips, np.nan, answers)
survey = pd.DataFrame(seen, columns=questions)


def bold_share(result):
    """The weight of the class that more often says yes."""
    says_yes = result.parameters["probability"][..., 1].mean(axis=1)
    return result.parameters["weight"][says_yes.argmax()]


dropped = fit(survey, Categorical(), k=2, drop_missing=True)
print(f"{np.isnan(seen).mean():.0%} of the answers are missing")
print(f"{dropped.data.n_obs:,} rows are kept, and the bold are {bold_share(dropped):.0%} of them")
assert bold_share(dropped) < 0.25

# %% [markdown]
# The bold are 40% of the people, and we find half of that. One answer in ten is missing, but far
# more rows are lost, and most of them are from one class. More rows would only make us surer of
# the wrong number.
#
# ## The cure: add over what is missing
#
# We never saw the labels either, and lesson 1 simply added over their values. Do the same for a
# missing answer. It is either yes or no, so its factor in the product becomes
#
# $$p_{kj} + (1 - p_{kj}) = 1.$$
#
# It drops out. Let $s_{ij}$ be 1 if the answer was seen. The E-step then uses the answers that a
# person gave, and the M-step counts, for each question, the people who answered it:
#
# $$p_{kj} = \dfrac{\sum_i r_{ik}\, s_{ij}\, x_{ij}}{\sum_i r_{ik}\, s_{ij}}.$$


# %%
def e_step(seen, weight, p):
    yes, no = seen == 1, seen == 0  # a missing answer is neither
    return softmax(np.log(weight) + yes @ np.log(p).T + no @ np.log1p(-p).T, axis=1)


def m_step(seen, r):
    return r.mean(axis=0), (r.T @ (seen == 1)) / (r.T @ ~np.isnan(seen))


weight, p = np.array([0.5, 0.5]), np.array([[0.3] * 6, [0.7] * 6])
for _ in range(200):
    weight, p = m_step(seen, e_step(seen, weight, p))

whole = fit(survey, Categorical(), k=2)
print(f"the bold: {weight[1]:.1%} by hand, {bold_share(whole):.1%} by fit")
assert np.isclose(weight[1], bold_share(whole), atol=1e-5) and abs(weight[1] - 0.4) < 0.02
assert np.allclose(p, true_p, atol=0.04)

# %% [markdown]
# Nothing was filled in, and nobody was left out. Someone who gave fewer answers is just placed with
# less certainty.

# %%
certainty = pd.Series(whole.responsibilities.max(axis=1))
by_answers = certainty.groupby(survey.count(axis=1)).mean().loc[3:]
_, ax = plt.subplots()
ax.plot(by_answers, "o-")
ax.set(xlabel="answers given", ylabel="mean certainty of class", xticks=by_answers.index)
plt.show()
assert by_answers[3] < by_answers[5]

# %% [markdown]
# ## When is that allowed?
#
# The pattern of gaps is data too, and we have ignored it. The full likelihood has one more factor,
# the chance of that pattern given the answers. If it depends only on answers that were *seen*, it
# comes outside the sum over the missing ones. It then holds no $\theta$, and can't move the
# maximum. Such answers are called *missing at random*, a poor name: ours go missing far more for
# smokers, and still qualify, because everyone says whether they smoke.
#
# If a gap depends on the very answer that is missing, the cure fails (exercise 2). Nothing in the
# data can show that, since the evidence is what is missing.
#
# ## Reading the classes
#
# `compare` checks this model like any other. A class is described by its *profile*: its chance of
# each answer. Here is the chance of a yes, coded 1, with the posterior's intervals.

# %%
check = compare(survey, Categorical(), k=2)
print(check.verdict)
assert check.verdict == "agree"
plot_profiles(check)

# %% [markdown]
# ## Exercises
#
# 1. Count the free parameters of two classes on $d$ questions. How many questions do they need?
# 2. Suppose that half of those who steal skip that question, and nobody else does. What happens to
#    its fitted chances?
# 3. Add a seventh question that nearly repeats the second. What does `fit` say?
#
# ## Solutions
#
# **1.** One weight and $2d$ chances. The data are a table of $2^d$ patterns, whose shares add to 1,
# so they hold $2^d - 1$ numbers. Two questions give 3 numbers for 5 parameters, and many fits are
# then equally good. Three give 7 for 7, which is just enough, but leaves nothing to test the model.

# %%
for d in (2, 3):
    codes = [finding.code for finding in fit(answers[:, :d], Categorical(), k=2).findings]
    print(d, "questions:", codes)
    assert ("not-identifiable" in codes) == (d == 2)

# %% [markdown]
# **2.** They fall, and nothing warns of it. Among those who answer, a chance $p$ has become
# $(p/2) / (1 - p/2)$, so the bold class's 0.4 reads as about 0.25.

# %%
shy = answers.copy()
shy[(shy[:, 5] == 1) & (rng.random(5000) < 0.5), 5] = np.nan
misled = fit(shy, Categorical(), k=2)
steals = np.sort(misled.parameters["probability"][:, 5, 1])
print("chances of stealing", steals, "findings", misled.findings)
assert abs(steals[1] - 0.25) < 0.04 and not misled.findings

# %% [markdown]
# **3.** It finds `poor-fit`, but blames other pairs. The two near-copies go together more than any
# class could explain, so the classes have become the answer to that one question, and it is the
# rest that are left dependent. A class that gives one answer nearly always is the sign to look
# for. As in lesson 7, components go wherever the model is most wrong.

# %%
again = np.where(rng.random(5000) < 0.9, answers[:, 1], 1 - answers[:, 1])
repeated = fit(survey.assign(tipples=again), Categorical(), k=2)
print(dict(repeated.findings)["poor-fit"])
says_yes = repeated.profiles().xs("1", level="level")
assert "poor-fit" in dict(repeated.findings) and "drinks" not in repeated.latent_classes.pairs[0]
assert says_yes.loc["drinks"].min() < 0.1 and says_yes.loc["drinks"].max() > 0.95
says_yes.round(2)
