"""Data on which a solver is easily wrong in silence."""

from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from support import FAMILIES, excess, problem, row_terms

import jaxreg


def timestamps(X, y):
    X[:, 0] = np.round(1.7e9 + 1e3 * X[:, 0])


def far_apart(X, y):
    X[:, :2] *= [1e-9, 1e9]


def outlier(X, y):
    X[7, 0] = 1e9


def rare_indicator(X, y):
    X[:, 0] = 0
    for label in np.unique(y)[:3]:
        X[np.flatnonzero(y == label)[-1], 0] = 1


def sorted_rows(X, y):
    order = np.argsort(y)
    X[:], y[:] = X[order], y[order]


def nearly_dependent(X, y):
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]


def heavy_tails(X, y):
    X[:] = np.exp(2 * X)


@pytest.mark.parametrize(
    "spoil", [timestamps, far_apart, outlier, rare_indicator, sorted_rows, nearly_dependent, heavy_tails]
)
@pytest.mark.parametrize(
    ("family", "shape"), [*product(FAMILIES, [(300, 4), (30_000, 40)]), ("logistic", (300_000, 4))], ids=str
)
def test_awkward_numbers(family, shape, spoil):
    X, y = problem(family, *shape)
    spoil(X, y)
    model = jaxreg.fit(X, y, family)
    assert model.status == "converged"
    assert excess(model, X, y) < 1e-9


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 36)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_dependent_columns_leave_predictions_right(family, shape):
    X, y = problem(family, *shape)
    wide = np.column_stack([X, X[:, 0], X[:, 1] + 2, np.full(len(y), 7.0), X[:, 2] - 3 * X[:, 3]])
    model, plain = jaxreg.fit(wide, y, family, tol=1e-18), jaxreg.fit(X, y, family, tol=1e-18)
    assert model.converged
    assert model.dependent.tolist() == [*range(4), *range(shape[1], shape[1] + 4)]
    assert np.abs(model.coef).max() < 10
    np.testing.assert_allclose(model.predictor(wide), plain.predictor(X), atol=1e-7)


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_rows_without_weight_are_absent(family, shape):
    X, y = problem(family, *shape)
    weights = np.arange(len(y)) % 3 > 0
    wanted = jaxreg.fit(X[weights], y[weights], family, tol=1e-18)
    X[~weights], y[~weights] = 1e300, 1e300 if family == "linear" else 9
    np.testing.assert_allclose(jaxreg.fit(X, y, family, weights=weights, tol=1e-18).coef, wanted.coef, atol=1e-8)


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40)], ids=str)
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_every_kind_of_array_gives_the_float64_answer(family, shape):
    X, y = problem(family, *shape)
    X = np.round(10 * X)
    for given in (
        X.astype(np.int8),
        X.astype(np.float32),
        X.astype(np.float16),
        X.astype(">f8"),
        X > 0,
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
    ):
        wanted = jaxreg.fit(np.array(given, float, order="C"), y, family, tol=1e-18)
        np.testing.assert_allclose(jaxreg.fit(given, y, family, tol=1e-18).coef, wanted.coef, atol=1e-8)


def test_one_positive_in_ten_thousand():
    X, _ = problem("logistic", 300_000, 4)
    y = np.zeros(len(X), int)
    y[np.argsort(X[:, 0] + 2 * np.random.default_rng(5).standard_normal(len(X)))[-30:]] = 1
    model = jaxreg.fit(X, y, "logistic")
    assert model.converged
    assert excess(model, X, y) < 1e-9


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_extreme_weights(family, shape):
    X, y = problem(family, *shape)
    weights = np.exp(3 * np.random.default_rng(1).standard_normal(len(y))) * 1e30
    model = jaxreg.fit(X, y, family, weights=weights)
    assert model.converged
    assert excess(model, X, y, weights=weights) < 1e-9


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40), (20, 50)], ids=str)
def test_an_exact_fit_converges(shape):
    X, _ = problem("linear", *shape)
    for y in (X @ np.arange(X.shape[1]) + 5, np.full(len(X), 0.1), np.zeros(len(X))):
        model = jaxreg.fit(X, y)
        assert model.converged
        np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_far_more_columns_than_rows(family):
    X, y = problem(family, 100, 9000)
    model = jaxreg.fit(X, y, family, l2=0.1)
    grad = X.T @ row_terms(family, model.predictor(X)[:, None], y)[1][:, 0] / len(y) + 0.1 * model.coef
    assert model.converged
    assert np.abs(grad).max() < 1e-9


def test_no_columns_gives_the_base_rate():
    assert jaxreg.fit(np.zeros((4, 0)), [0, 1, 1, 1], "logistic").intercept == pytest.approx(np.log(3))


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40)], ids=str)
@pytest.mark.parametrize("kind", ["complete", "quasi"])
@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_separation_gives_one_usable_answer(family, kind, shape, solver):
    X, y = problem(family, *shape)
    if kind == "complete":
        y = X[:, : y.max() + 1].argmax(axis=1)
    else:
        X[:, 0] = (y == 1) & (np.arange(len(y)) < 20)
    model = jaxreg.fit(X, y, family, solver=solver)
    assert (model.status, model.converged) == ("separated", False)
    span = np.ptp(X, axis=0)
    assert model.cost == pytest.approx(jaxreg.fit(X / span, y, family, l2=1e-8).cost, rel=1e-8)
    assert np.mean(model.predict(X) == y) > (0.99 if kind == "complete" else 0.45)


def test_separation_by_many_columns_of_a_real_table():
    assert jaxreg.fit(*load_breast_cancer(return_X_y=True), "logistic").status == "separated"


@pytest.mark.parametrize("shape", [(3000, 4), (30_000, 40)], ids=str)
def test_well_predicted_data_is_not_separated(shape):
    X, y = problem("logistic", *shape, strength=100)
    model = jaxreg.fit(X, y, "logistic")
    assert model.status == "converged"
    assert excess(model, X, y) < 1e-9


@pytest.mark.parametrize("shape", [(400, 4), (30_000, 40), (300_000, 4)], ids=str)
@pytest.mark.parametrize("family", ["logistic", "softmax"])
@pytest.mark.parametrize("seed", range(2))
def test_separation_by_a_combination_of_columns(family, shape, seed):
    X, y = problem(family, *shape, seed=seed)
    level = np.random.default_rng(seed).integers(1, 3, len(y))
    level[np.flatnonzero(y == 1)[: 1 + 10 * seed]] = 0  # the level without an indicator has only one class
    X[:, :2] = level[:, None] == [1, 2]
    assert jaxreg.fit(X, y, family).status == "separated"


@pytest.mark.parametrize("shape", [(400, 4), (30_000, 40)], ids=str)
def test_separation_between_groups_of_classes(shape):
    X, y = problem("logistic", *shape)
    assert jaxreg.fit(X, y + 2 * (X[:, 0] > X[:, 1]), "softmax").status == "separated"


@pytest.mark.parametrize("sharpness", [3, 30])
def test_classes_that_pair_up(sharpness):
    X, y = problem("logistic", 30_000, 40)
    y = y + 2 * (sharpness * (X[:, 0] - X[:, 1]) > np.random.default_rng(9).logistic(size=len(y)))
    model = jaxreg.fit(X, y, "softmax")
    assert model.converged
    assert excess(model, X, y) < 1e-9
