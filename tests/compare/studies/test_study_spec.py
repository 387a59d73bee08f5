"""A bad spec is refused by name, before any work."""

from pathlib import Path

import pytest

from mixcheck.compare import study
from mixcheck.compare.studies.folder import default_folder
from mixcheck.compare.studies.spec import read_spec
from mixcheck.data import InputError

COINS = {"weight": [0.4, 0.6], "p": [0.3, 0.7]}
SPEC = {"family": "binomial", "n": [30, 300], "trials": 20, "replicates": 50, "truth": COINS}
NORMAL = {"family": "gaussian", "trials": None, "truth": {"mean": [0, 5], "covariance": [1, 2]}}


def changed(**keys):
    return {key: value for key, value in (SPEC | keys).items() if value is not None}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replicates": None, "replicats": 5}, "'replicats'. Did you mean 'replicates'"),
        ({"family": None, "famly": "binomial"}, "'famly'. Did you mean 'family'"),
        ({"family": "binomal"}, "'binomal'"),
        ({"family": ["binomial"]}, "family must be"),
        ({"n": None}, "'n' is missing"),
        ({"missing": 1}, "missing must be a share"),
        ({"draws": 500}, r"under \[sampler\]"),
        ({"truth": COINS | {"seed": 1}}, "'seed'. Put it above"),
        ({"truth": {"wieght": [0.4, 0.6], "p": [0.3, 0.7]}}, "'wieght'. Did you mean 'weight'"),
        ({"truth": {"a": COINS, "b": {"p": [0.3, 1.7]}}}, "Truth 'b': Each p"),
        ({"truth": {"a": COINS, "p": [0.3]}}, "beside named truths"),
        ({"truth": {"a\x1b[2J": COINS}}, "printable"),
        ({"truth": {}}, "'p' is missing"),
        ({"truth": COINS | {"weight": [0.4, 0.4]}}, "add up to 1"),
        ({"truth": COINS | {"weight": [0, 1]}}, "weight of 0"),
        ({"sampler": {"drows": 100}}, "'drows'"),
        ({"sampler": {"chains": 1}}, "chains must be"),
        ({"sampler": {"target_accept": "high"}}, "target_accept must be"),
        ({"sampler": {"draws": 10**9}}, "has room for"),
        ({"prior": {"alfa": 2}}, "'alfa'"),
        ({"prior": 2}, "prior must be a table"),
        ({"covariance": "tied"}, "no option 'covariance'"),
        ({"columns": ["heads"]}, "2 different names"),
        ({"trials": None}, "needs trials"),
        ({"n": []}, "n must list"),
        ({"n": [30, 30]}, "each once"),
        ({"n": 30.5}, "n must be a whole number"),
        ({"n": 1}, "too small"),
        ({"n": 10**12}, "limit of 1,000,000"),
        ({"replicates": True}, "replicates must be a whole number"),
        ({"replicates": 60_000}, "120,000 replicates"),
        ({"seed": -1}, "seed must be"),
        (NORMAL | {"trials": 20}, "has no trials"),
        (NORMAL | {"covariance": "tied"}, "aren't symmetric and tied"),
        (NORMAL | {"truth": {"mean": [0, 5], "covariance": [1, -1]}}, "positive definite"),
    ],
)
def test_a_bad_spec_is_refused_before_any_work(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        study(changed(**keys), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Can't read"), (b"n = [", "valid TOML"), (b"\xff\xfe", "valid TOML"), (b"", "missing")],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    path = tmp_path / "mine.toml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_spec(path)
    assert "mine.toml" in str(refusal.value)


@pytest.mark.parametrize("name", ["coins", "watermelon"])
def test_the_shipped_specs_vary_size_and_separation(name):
    cells = read_spec(Path(__file__).parents[3] / "studies" / f"{name}.toml").cells
    assert len({cell.truth for cell in cells}) > 1
    assert len({cell.n for cell in cells}) > 1


def test_only_the_same_study_shares_a_default_folder():
    folder = default_folder(read_spec(SPEC))
    assert default_folder(read_spec(changed(n=(300, 30), seed=0, prior={"beta": 1.0}))) == folder
    assert default_folder(read_spec(changed(seed=1))) != folder


def test_each_replicate_has_its_own_seed_whatever_the_rest_of_the_grid():
    def seeds(spec):
        return {cell.seed_of(number) for cell, number in read_spec(spec).tasks}

    assert len(seeds(SPEC)) == 100
    assert seeds(changed(n=300, replicates=5)) < seeds(SPEC)
    assert not seeds(changed(seed=1)) & seeds(SPEC)
