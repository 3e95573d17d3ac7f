"""The further families, and a user's own."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares, minimize
from scipy.special import expit, ndtr
from support import MORE_FAMILIES, estimates, excess, problem

import jaxreg

SHAPES = [(300, 4), (30_000, 40)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("family", MORE_FAMILIES)
def test_reaches_the_optimum_with_weights_and_offset(family, shape):
    X, y = problem(family, *shape)
    X = (X + 20) * np.geomspace(1e-3, 1e4, X.shape[1])
    rng = np.random.default_rng(0)
    options = {"weights": rng.poisson(1, len(y)), "offset": rng.standard_normal(len(y)) / 2}
    model = jaxreg.fit(X, np.where(options["weights"], y, 0), family, **options)
    assert model.converged
    assert excess(model, X, y, **options) < 1e-9


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_unit_of_y_moves_only_the_intercept(family, unit):
    X, y = problem(family)
    plain, scaled = jaxreg.fit(X, y, family), jaxreg.fit(X, unit * y, family)
    assert scaled.converged
    np.testing.assert_allclose(scaled.predict(X), unit * plain.predict(X), rtol=1e-9)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_saturated_model_reproduces_y(family):
    y = np.array([3.0, 70, 1e9, 12])
    model = jaxreg.fit(np.eye(4)[:, 1:], y, family)
    assert model.converged
    np.testing.assert_allclose(model.predict(np.eye(4)[:, 1:]), y, rtol=1e-11)


def test_proportions_with_trials_equal_their_single_trials():
    X, y = problem("binomial")
    singles = jaxreg.fit(X.repeat(5, axis=0), (np.arange(5) < np.rint(5 * y[:, None])).ravel(), "logistic")
    binomial, logistic = (jaxreg.fit(X, y, family, weights=np.full(len(y), 5)) for family in ("binomial", "logistic"))
    np.testing.assert_allclose(binomial.predict(X), expit(singles.predictor(X)), rtol=1e-9)
    np.testing.assert_allclose(logistic.predict_proba(X), singles.predict_proba(X), rtol=1e-9)
    np.testing.assert_allclose(binomial.summary().stderr, singles.summary().stderr, rtol=1e-9)


def test_probit_gives_normal_probabilities():
    X, y = problem("probit")
    model = jaxreg.fit(X, y, "probit")
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], ndtr(model.predictor(X)), rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("poisson", [1, -1, 2], r"y\[1\] is -1.*0 or more"),
        ("poisson", [0, 0, 0], "y is 0 in every row"),
        ("gamma", [1, 2, 0], r"y\[2\] is 0.*above 0"),
        ("binomial", [0, 3, 1], r"y\[1\] is 3.*from 0 to 1"),
        ("binomial", [1, 1, 1], "y is 1 in every row"),
        ("logistic", [0, 0.5, 1], 'family="binomial"'),
    ],
)
def test_targets_out_of_range_are_named(family, y, message):
    with pytest.raises(ValueError, match=message):
        jaxreg.fit(np.eye(3, 1), y, family)


def huber(delta):
    def loss(z, y):
        size = jnp.abs(z - y)
        return jnp.where(size < delta, (z - y) ** 2 / 2, delta * (size - delta / 2))

    return jaxreg.Family(loss=loss)


@pytest.mark.parametrize(
    ("shape", "unit", "delta"),
    [(SHAPES[0], 1e-6, 1e-6), (SHAPES[0], 100, 1), (SHAPES[1], 1e6, 1e6), (SHAPES[1], 100, 1)],
)
def test_a_robust_loss_on_any_scale(shape, unit, delta):
    X, y = problem("linear", *shape, strength=20)
    y[::10] += 1000
    y, A = unit * (y + 50), np.column_stack([np.ones(len(y)), X])
    model = jaxreg.fit(X, y, huber(delta))
    assert model.converged
    residuals = model.predict(X) - y
    inside, grad = A[np.abs(residuals) < delta], A.T @ residuals.clip(-delta, delta)
    assert grad @ np.linalg.solve(inside.T @ inside, grad) / 2 < 1e-9 * model.cost * len(y)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_loss_that_is_not_convex(shape):
    X, y = problem("linear", *shape, strength=5)
    y[::10] += 100
    model, A = jaxreg.fit(X, y, jaxreg.Family(lambda z, y: jnp.log1p((z - y) ** 2) / 2)), np.c_[np.ones(len(y)), X]
    peer = least_squares(lambda b: A @ b - y, estimates(model), lambda _: A, loss="cauchy", ftol=1e-14)
    assert model.converged
    assert model.cost == pytest.approx(peer.cost / len(y), rel=1e-9)
    assert model.cost < 1


@pytest.mark.parametrize("rows", [300, 40_000])
def test_a_loss_of_two_outputs(rows):
    X, y = problem("linear", rows, 15)
    y = y * np.exp(X[:, 0] / 3)

    def loss(z, y):
        return (y - z[0]) ** 2 * jnp.exp(-2 * z[1]) / 2 + z[1]

    def cost(b):
        mean, log_sd = (A @ b.reshape(-1, 2)).T
        scaled = (y - mean) * np.exp(-log_sd)
        return np.mean(scaled**2 / 2 + log_sd), (A.T @ np.c_[-scaled * np.exp(-log_sd), 1 - scaled**2]).ravel() / rows

    model, A = jaxreg.fit(X, y, jaxreg.Family(loss, outputs=2)), np.c_[np.ones(rows), X]
    assert model.converged
    assert model.cost == pytest.approx(minimize(cost, np.zeros(32), jac=True, tol=1e-9).fun, rel=1e-9)
    assert model.summary().terms[16] == "1: Intercept"


def test_a_smooth_loss_that_is_nearly_kinked():
    X, y = problem("linear", 400)
    y, A = 1e6 * y, np.c_[np.ones(len(y)), X]
    model = jaxreg.fit(X, y, jaxreg.Family(lambda z, y: jnp.sqrt(1 + (z - y) ** 2) - 1))
    residuals = model.predict(X) - y
    grad, hessian = A.T @ (residuals / np.hypot(1, residuals)), (A.T / np.hypot(1, residuals) ** 3) @ A
    assert model.converged
    assert grad @ np.linalg.solve(hessian, grad) < 1e-9 * model.cost * len(y)


def test_a_change_to_what_the_loss_closes_over_is_seen():
    X, y = problem("linear")
    settings = {"shift": 0.0}
    family = jaxreg.Family(lambda z, y: (z - y - settings["shift"]) ** 2)
    first = jaxreg.fit(X, y, family)
    settings["shift"] = 5.0
    assert jaxreg.fit(X, y, family).intercept == pytest.approx(first.intercept + 5)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda z, y: jnp.stack([z, y]), "one number"),
        (lambda z, y: np.exp(z), "jax.numpy"),
        (lambda z, y: -((z - y) ** 2), "without bound"),
        (lambda z, y: y * z - jnp.exp(z), "without bound"),
    ],
)
def test_a_loss_that_cannot_serve_is_explained(loss, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jaxreg.fit(*problem("linear"), jaxreg.Family(loss))


SHIFTED = jaxreg.Family(lambda z, y: jnp.exp(z) - y * z, likelihood=jaxreg.Likelihood())


@pytest.mark.parametrize("seed", range(5))
def test_a_negative_cost_is_solved_to_as_many_digits(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 3))
    y = rng.poisson(20 * np.exp(X[:, 0] / 2))
    np.testing.assert_allclose(jaxreg.fit(X, y, SHIFTED).coef, jaxreg.fit(X, y, "poisson").coef, atol=1e-10)
