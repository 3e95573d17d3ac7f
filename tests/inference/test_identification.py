"""Coefficients that are infinite or not unique are named, and get no standard error."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_svmlight_file
from support import FAMILIES, data_path, problem

import jaxreg

SHAPES = [(300, 4), (30_000, 40)]


@pytest.mark.parametrize(
    ("family", "rows", "columns"),
    [("linear", 30_000, 39), ("poisson", 300, 3), *((each, 300, 3) for each in FAMILIES)],
)
def test_dependent_columns(family, rows, columns):
    X, y = problem(family, rows, columns)
    X[:, -1] = np.round(1.7e9 + 1e4 * X[:, -1])
    plain, p = jaxreg.fit(X, y, family, tol=1e-18), X.shape[1]
    for column, members in [(X[:, 0], [0]), (X[:, 1] + 2, [1]), (0 * X[:, 0], []), (X[:, -1] / 86400, [p - 1])]:
        wide = np.column_stack([X, column])
        model = jaxreg.fit(wide, y, family, tol=1e-18)
        assert model.converged
        assert model.dependent.tolist() == [*members, p]
        assert f"x{p}:" in model.message
        np.testing.assert_allclose(model.predictor(wide), plain.predictor(X), atol=1e-7)
        found, wanted = model.summary().stderr.reshape(-1, p + 2)[:, 1:], plain.summary().stderr.reshape(-1, p + 1)
        assert np.isnan(found[:, model.dependent]).all()
        np.testing.assert_allclose(np.delete(found, model.dependent, 1), np.delete(wanted[:, 1:], members, 1), 1e-6)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_a_full_set_of_indicators_with_rare_levels(family):
    X, y = problem(family, 30_000, 34)
    level = np.arange(len(y)) % 2
    for k in range(2, 6):
        level[[np.flatnonzero(y > 0.5)[k], np.flatnonzero(y < 0.5)[k]]] = k
    X = np.column_stack([X, level[:, None] == np.arange(6)])
    model = jaxreg.fit(X, y, family, tol=1e-18)
    table, reduced = model.summary(), jaxreg.fit(X[:, :-1], y, family, tol=1e-18)
    assert model.dependent.tolist() == list(range(34, 40))
    assert np.flatnonzero(np.isnan(table.stderr)).tolist() == [0, *range(35, 41)]
    assert table.aic == pytest.approx(reduced.summary().aic)
    np.testing.assert_allclose(model.predict_interval(X[:20]), reduced.predict_interval(X[:20, :-1]), rtol=1e-6)
    assert np.isnan(model.predict_interval(np.zeros((1, 40))).lower)
    difference = np.eye(41)[35] - np.eye(41)[36]
    assert table.wald(difference).pvalue == pytest.approx(reduced.summary().wald(difference[:-1]).pvalue, rel=1e-5)
    with pytest.raises(ValueError, match="do not determine"):
        table.wald("x35")


@given(seed=st.integers(0, 1000), rows=st.sampled_from([4, 7, 300]))
def test_order_and_units_do_not_change_a_model_that_is_not_unique(seed, rows):
    X, y = problem("linear", rows, 8, seed=seed)
    X[:, 0] = X[:, 1] - 3 * X[:, 2] + 5
    rng = np.random.default_rng(seed)
    order, columns, units = rng.permutation(rows), rng.permutation(8), 10 ** rng.uniform(-6, 6, 8)
    model, other = jaxreg.fit(X, y), jaxreg.fit(X[order][:, columns] * units, y[order])
    np.testing.assert_allclose(other.coef * units, model.coef[columns], atol=1e-8)
    assert sorted(columns[other.dependent]) == model.dependent.tolist() == list(range(3 if rows == 300 else 8))
    assert np.isnan(model.summary().stderr[1:][model.dependent]).all()


def test_separation_in_real_tables():
    table = np.genfromtxt(data_path("tables/endometrial.csv"), delimiter=",", names=True)
    model = jaxreg.fit(np.column_stack([table["PI"], table["NV"], table["EH"]]), table["HG"], "logistic")
    assert (model.status, model.separating.tolist()) == ("separated", [1])
    assert "separated by x1," in model.message
    assert np.isnan(model.summary().pvalue).all()
    assert "separated" in str(model.summary())
    assert jaxreg.fit(*load_iris(return_X_y=True), "softmax").separating.tolist() == [2, 3]
    X, y = load_svmlight_file(data_path("tables/a9a"))
    assert jaxreg.fit(X.toarray(), y, "logistic", l2=1 / len(y)).status == "converged"


@pytest.mark.parametrize(
    ("family", "shape"),
    [*product(["logistic", "poisson"], SHAPES), *product(["softmax", "probit", "binomial"], SHAPES[:1])],
    ids=str,
)
@pytest.mark.parametrize("together", [False, True])
def test_the_separating_columns_are_named(family, shape, together):
    X, y = problem(family, *shape)
    level = np.random.default_rng(0).integers(1, 3, len(y))
    level[np.flatnonzero(y == 0)[:5]] = 0
    X[:, 1:3] = level[:, None] == ([1, 2] if together else [0, 1])
    model = jaxreg.fit(X, y, family)
    assert (model.status, model.separating.tolist()) == ("separated", [1, 2] if together else [1])
    np.testing.assert_allclose(model.predict(X[level == 0]), 0, atol=1e-2)


@pytest.mark.parametrize("family", ["logistic", "probit"])
@pytest.mark.parametrize("seed", range(12))
def test_a_sample_of_the_curvature_cannot_hide_separation(family, seed):
    X, y = problem(family, *SHAPES[1], seed=seed)
    level = np.random.default_rng(seed).integers(1, 3, len(y))
    level[np.flatnonzero(y == 0)[: [5, 1, 30, 100][seed % 4]]] = 0
    X[:, 1:3] = level[:, None] == [1, 2]
    assert jaxreg.fit(X, y, family).separating.tolist() == [1, 2]


def test_an_empty_cell_is_separated_even_if_the_rest_fit_exactly():
    X = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0]])
    assert jaxreg.fit(X, [5, 3, 7, 0], "poisson").status == "separated"
    assert jaxreg.fit(X, [5, 3, 7, 1], "poisson").status == "converged"


@pytest.mark.parametrize("seed", range(12))
def test_rounding_in_a_tiny_cost_is_not_taken_for_changed_data(seed):
    model = jaxreg.fit(np.random.default_rng(seed).standard_normal((3, 5)), [0, 1, 1], "softmax")
    assert "separated" in model.summary().notes[0]
