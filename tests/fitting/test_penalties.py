"""L1, the elastic net, and penalties that differ between columns."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet, LogisticRegression
from support import FAMILIES, MORE_FAMILIES, problem, violation

import jaxreg
from jaxreg.fitting import screening
from jaxreg.solvers.face import Face


@pytest.mark.parametrize("shape", [(300, 12), (60, 400)], ids=str)
@pytest.mark.parametrize("family", FAMILIES + MORE_FAMILIES)
def test_every_column_meets_its_optimality_condition(family, shape):
    X, y = problem(family, *shape)
    rng = np.random.default_rng(0)
    options = {"weights": rng.poisson(2, len(y)), "offset": rng.normal(0, 0.3, (len(y), 1 + 2 * (family == "softmax")))}
    for l1, l2 in (0.05, 0), (0.003, 0), (0.01, 0.05):
        model = jaxreg.fit(X, y, family, l1=l1, l2=l2, **options)
        assert model.converged
        assert violation(model, X, y, family, l1, l2, **options) < 1e-8


def test_a_large_table_with_correlated_unscaled_columns():
    X, y = problem("logistic", 6000, 200)
    X = (X + 3 * X[:, :1]) * np.geomspace(0.1, 10, 200) + 5
    model = jaxreg.fit(X, y, "logistic", l1=0.004, tol=1e-16)
    assert 10 < np.count_nonzero(model.coef) < 190
    assert violation(model, X, y, "logistic", 0.004) < 1e-7


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 12), (60, 400)], ids=str)
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_least_squares_matches_scikit_learn(ratio, shape, intercept):
    X, y = problem("linear", *shape)
    peer = ElasticNet(0.1, l1_ratio=ratio, fit_intercept=intercept, tol=1e-14, max_iter=10**6).fit(X, y)
    model = jaxreg.fit(X, y, l1=0.1 * ratio, l2=0.1 * (1 - ratio), intercept=intercept)
    np.testing.assert_allclose(model.coef, peer.coef_, atol=1e-9)
    np.testing.assert_array_equal(model.coef == 0, peer.coef_ == 0)
    assert model.cost == pytest.approx(
        np.mean((peer.predict(X) - y) ** 2) / 2
        + model.l1 * np.abs(peer.coef_).sum()
        + model.l2 / 2 * peer.coef_ @ peer.coef_
    )


@pytest.mark.parametrize("family", ["logistic", "softmax"])
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_classes_match_scikit_learn(ratio, family):
    X, y = problem(family, 300, 12)
    peer = LogisticRegression(alpha=0.03 * 300, l1_ratio=ratio, solver="saga", tol=1e-12, max_iter=10**5).fit(X, y)
    model = jaxreg.fit(X, y, family, l1=0.03 * ratio, l2=0.03 * (1 - ratio))
    np.testing.assert_allclose(model.coef.T, peer.coef_.squeeze(), atol=1e-8)
    np.testing.assert_array_equal(model.coef.T == 0, peer.coef_.squeeze() == 0)


def test_softmax_of_two_classes_is_logistic_regression_halved():
    X, y = problem("logistic", 300, 12)
    halves, whole = (jaxreg.fit(X, y, family, l1=0.02).coef for family in ("softmax", "logistic"))
    np.testing.assert_allclose(halves, np.outer(whole, [-0.5, 0.5]), atol=1e-8)


def test_a_loss_of_the_users_own():
    huber = jaxreg.Family(loss=lambda z, y: jnp.where(abs(z - y) < 1, (z - y) ** 2 / 2, abs(z - y) - 0.5))
    X, y = problem("linear", 300, 12)
    model = jaxreg.fit(X, 30 * y, huber, l1=0.1)
    grad = np.clip(model.predict(X) - 30 * y, -1, 1) @ X / len(y)
    assert 0 < np.count_nonzero(model.coef) < 12
    np.testing.assert_allclose(grad[model.coef != 0], -0.1 * np.sign(model.coef[model.coef != 0]), atol=1e-8)
    assert np.abs(grad).max() < 0.1 + 1e-8


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from(["linear", "logistic"]), st.integers(1, 90), st.floats(-4, 0))
def test_repeated_constant_rare_and_exempt_columns(seed, family, p, log_l1):
    rng = np.random.default_rng(seed)
    X, y = problem(family, 40, p, seed)
    X = np.column_stack([X, X[:, 0], -2 * X[:, -1], X[:, 0] + X[:, -1], np.full(40, 3), np.arange(40) == 7])
    X, factors = X * 10 ** rng.uniform(-1, 1, p + 5).round(), rng.uniform(0.5, 2, p + 5)
    factors[0] *= seed % 2
    model = jaxreg.fit(X, y, family, l1=10**log_l1, penalty_factors=factors)
    assert model.converged
    assert violation(model, X, y, family, factors * 10**log_l1) < 1e-7


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_standardize_is_a_fit_on_scaled_columns(penalty):
    X, y = problem("logistic")
    X, weights = X * [1e-6, 1, 1e3, 1e9] + [0, 1e6, 0, 5], np.arange(len(y)) % 3
    mean = np.average(X, axis=0, weights=weights)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    scaled = jaxreg.fit((X - mean) / spread, y, "logistic", weights=weights, **{penalty: 0.03})
    model = jaxreg.fit(X, y, "logistic", weights=weights, standardize=True, **{penalty: 0.03})
    np.testing.assert_allclose(model.coef * spread, scaled.coef, atol=1e-8)
    np.testing.assert_allclose(model.predictor(X), scaled.predictor((X - mean) / spread), atol=1e-8)


@pytest.mark.parametrize("shape", [(300, 4), (20, 60)], ids=str)
def test_a_ridge_for_each_column(shape):
    X, y = problem("linear", *shape)
    l2, A = np.arange(shape[1]) / 10, X - X.mean(axis=0)
    wanted = np.linalg.solve(A.T @ A / len(y) + np.diag(l2), A.T @ y / len(y))
    np.testing.assert_allclose(jaxreg.fit(X, y, l2=l2).coef, wanted, atol=1e-9)
    np.testing.assert_allclose(jaxreg.fit(X, y, l2=0.5, penalty_factors=2 * l2).coef, wanted, atol=1e-9)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_an_exempt_column_can_still_separate_the_data(penalty):
    X, y = problem("logistic")
    X[:, 2] = y * (np.arange(len(y)) % 4 == 0)
    model = jaxreg.fit(X, y, "logistic", penalty_factors=[1, 1, 0, 1], **{penalty: 0.01})
    assert (model.status, model.separating.tolist()) == ("separated", [2])
    assert jaxreg.fit(X, y, "logistic", penalty_factors=[0, 1, 1, 1], **{penalty: 0.01}).converged


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_exempt_twins_share_their_coefficient(penalty):
    X, y = problem("linear")
    X[:, 1] = X[:, 0]
    model = jaxreg.fit(X, y, penalty_factors=[0, 0, 1, 1], **{penalty: 0.01})
    assert model.dependent.tolist() == [0, 1]
    assert model.coef[0] == pytest.approx(model.coef[1])
    assert violation(model, X, y, "linear", **{penalty: np.array([0, 0, 0.01, 0.01])}) < 1e-9


@pytest.mark.parametrize("value", [1e9, -1e9])
def test_a_wild_value_does_not_hide_the_optimum(value):
    X, y = problem("logistic")
    X[5, 0], weights = value, np.arange(len(y)) != 5
    model, without = (
        jaxreg.fit(X, y, "logistic", l1=l1, weights=w) for l1, w in ((0.01, None), (0.01 * 300 / 299, weights))
    )
    if (without.predictor(X)[5] > 0) == y[5]:  # the row is then fitted perfectly, and pulls on nothing
        np.testing.assert_allclose(model.coef, without.coef, atol=1e-7)
    else:
        assert abs(model.coef[0]) < 1e-6
    assert model.converged


def test_stopping_short_is_reported():
    X, y = problem("logistic")
    with pytest.warns(jaxreg.ConvergenceWarning):
        model = jaxreg.fit(X, y, "logistic", l1=0.01, max_iter=1)
    assert (model.status, model.n_iter) == ("max_iter", 1)


def test_a_summary_gives_no_errors_for_a_lasso():
    X, y = problem("linear")
    assert "a penalty biases the estimates" in jaxreg.fit(X, y, l1=0.1).summary().notes[0]


def test_too_many_nonzero_coefficients_are_refused(monkeypatch):
    monkeypatch.setattr(screening, "MAX_PARAMETERS", 100)
    with pytest.raises(ValueError, match="up to 100 coefficients can be nonzero"):
        jaxreg.fit(*problem("linear", 60, 400), l1=1e-6, l2=1.0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l1": -1}, "l1 is -1"),
        ({"l1": [0.1, 0.01]}, "use fit_path"),
        ({"l2": [1, 1, np.nan, 1]}, r"l2\[2\] is NaN"),
        ({"penalty_factors": [1, -1, 1, 1]}, r"penalty_factors\[1\] is -1"),
        ({"l1": 0.1, "solver": "lbfgs"}, "exact zeros"),
    ],
)
def test_bad_penalties_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jaxreg.fit(*problem("linear"), **options)


@pytest.mark.parametrize("p", [4, 400])
def test_a_nan_is_named_though_its_column_is_screened_out(p):
    X, y = problem("linear", 60, p)
    X[41, 2] = np.nan
    with pytest.raises(ValueError, match=r"X\[41, 2\] is NaN"):
        jaxreg.fit(X, y, l1=100.0)


@given(st.integers(0, 10**6))
def test_a_face_solves_exactly_however_its_entries_come_and_go(seed):
    rng = np.random.default_rng(seed)
    X, ridge, free = rng.standard_normal((200, 80)) * rng.lognormal(size=80), rng.random(80), rng.random(80) < 0.7
    face = Face(X.T @ X, ridge)
    for _ in range(20):
        free, v = free ^ (rng.random(80) < rng.choice([0.02, 0.1, 0.5])), rng.standard_normal(80)
        np.testing.assert_allclose(((X.T @ X + np.diag(ridge)) @ face.solve(free, v))[free], v[free], atol=1e-9)
