"""`solve` under JAX's transformations. Compilation is most of the time, so each family's function serves many tests."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import FAMILIES, MORE_FAMILIES, assert_same, problem, violation

import jaxreg

SMOOTH_HUBER = jaxreg.Family(loss=lambda z, y: jnp.sqrt(1 + (z - y) ** 2))
EVERY = [*FAMILIES, *MORE_FAMILIES, "own"]


@pytest.fixture(autouse=True)
def strict():
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        yield


def model_of(family):
    return SMOOTH_HUBER if family == "own" else family


def arguments(family, seed=0):
    """Every argument, with an L1 penalty that holds the last coefficient at zero."""
    rng, (X, y) = np.random.default_rng(seed), problem("linear" if family == "own" else family, 40, 3, seed)
    offset = rng.normal(0, 0.3, (40, 3) if family == "softmax" else 40)
    rest = {"weights": rng.uniform(0.5, 2, 40), "offset": offset, "l2": np.array(0.02), "l1": np.array(0.01)}
    return {"X": X, "y": y.astype(float), "penalty_factors": np.array([0.5, 1, 100]), **rest}


def solved(family, given):
    classes = 3 if family == "softmax" else None
    return jaxreg.solve(family=model_of(family), n_classes=classes, standardize=True, **given)


def probe(found):
    return (found.coef.ravel() * np.cos(np.arange(found.coef.size))).sum() + (found.intercept**2).sum() + found.cost


@cache
def batched(family):
    """The gradient of `probe`, and the solution."""
    return jax.jit(jax.vmap(jax.grad(lambda given: (probe(found := solved(family, given)), found), has_aux=True)))


def differentiate_each(family, problems):
    found = batched(family)(jax.tree.map(lambda *each: np.stack(each), *problems))
    return [jax.tree.map(lambda each: np.asarray(each)[i], found) for i in range(len(problems))]  # noqa: B023


def solve_each(family, problems):
    return [found for _, found in differentiate_each(family, problems)]


def fitted(family, given):
    with jax.numpy_rank_promotion("allow"):
        return jaxreg.fit(family=model_of(family), standardize=True, **given)


@pytest.mark.parametrize("family", EVERY)
def test_vmap_equals_a_loop_over_fit(family):
    penalties = [(0.01, 0.02), (0.03, 0.0), (0.0, 0.1), (0.0, 0.0)]
    problems = [arguments(family, seed) | {"l1": l1, "l2": l2} for seed, (l1, l2) in enumerate(penalties)]
    for found, given in zip(solve_each(family, problems), problems, strict=True):
        wanted = fitted(family, given)
        assert_same(found, wanted)
        np.testing.assert_array_equal(found.coef == 0, wanted.coef == 0)


@pytest.mark.parametrize("family", EVERY)
def test_check_grad_passes_for_every_argument(family):
    given = arguments(family)
    # Finite differences need room on both sides, and softmax's labels have none.
    if family in ("logistic", "probit", "binomial", "poisson"):
        given["y"] = 0.1 + 0.8 * given["y"]
    labels = {"y": given.pop("y")} if family == "softmax" else {}

    grad = differentiate_each(family, [given | labels] * 4)[0][0]
    grad = {name: grad[name] for name in given}
    assert all(np.any(each) for each in grad.values())
    jaxreg.assert_grad(
        lambda given: float(probe(solve_each(family, [jax.device_get(given) | labels] * 4)[0])), given, grad
    )


def test_each_fit_carries_its_own_status():
    good, bad_X, bad_y, bad_l2 = (arguments("logistic") for _ in range(4))
    bad_X["X"][3, 1], bad_y["y"][0], bad_l2["l2"] = np.nan, 2, np.array(-1.0)
    first, *rest = solve_each("logistic", [good, bad_X, bad_y, bad_l2])
    assert_same(first, fitted("logistic", good))
    for each in rest:
        assert (each.status, each.converged) == ("invalid", False)
        assert np.isnan(each.coef).all()


@pytest.mark.parametrize("family", ["logistic", "softmax", "poisson"])
def test_hard_data_give_what_fit_gives(family):
    problems = [arguments(family) | {"l1": 0.0, "l2": 0.0} for _ in range(4)]
    y = problems[0]["y"]
    problems[0]["X"][:, 2] = (y == 0) * (np.arange(40) % 2)
    problems[1]["X"][:, 2] = 7
    problems[2]["X"][5, 0] = 1e9
    problems[3]["weights"][5], problems[3]["X"][5] = 0, 1e200
    found = solve_each(family, problems)
    assert found[0].status == "separated"
    for each, given in zip(found, problems, strict=True):
        assert_same(each, fitted(family, given), 1e-6)


def test_a_class_without_rows_is_no_success():
    given = arguments("softmax")
    found = solve_each("softmax", [given | {"y": given["y"] % 2}] * 4)[0]
    assert found.status == "separated"
    assert np.all(jax.nn.softmax(found.predictor(given["X"]))[:, 2] < 1e-5)


def test_derivatives_of_ridge_regression_in_closed_form():
    X, y = problem("linear", 40, 3)
    weights = np.arange(40.0) % 3  # a row without weight has a derivative too

    def closed(l2, weights):
        A, share = np.column_stack([X, np.ones(40)]), weights / weights.sum()
        return jnp.linalg.solve(A.T @ (share[:, None] * A) + l2 * np.diag([1, 1, 1, 0]), A.T @ (share * y))[:-1]

    def orders(coef):
        def along(t):
            return jax.jvp(lambda t: coef(0.1 + t, weights + t * np.cos(np.arange(40)) ** 2), (t,), (1.0,))

        return jax.jit(lambda t: jax.jvp(along, (t,), (1.0,)))(0.0)

    found = orders(lambda l2, weights: jaxreg.solve(X, y, l2=l2, weights=weights).coef)
    np.testing.assert_allclose(found, orders(closed), rtol=1e-9)


def test_dependent_columns_get_the_shortest_coefficients():
    X, y = problem("logistic", 40, 3)
    X[:, 2] = 2 * X[:, 0] + X[:, 1]
    found = jaxreg.solve(X, y, "logistic")
    with jax.numpy_rank_promotion("allow"):
        assert_same(found, jaxreg.fit(X, y, "logistic"), 1e-4)
    assert jaxreg.solve(X, y, "logistic", max_iter=1).status == "max_iter"


def test_lbfgs_and_conjugate_gradients_agree_with_newton():
    given = arguments("softmax") | {"l1": 0.0}

    def loss(l2):
        found = solved("softmax", given | {"l2": l2, "solver": "lbfgs"})
        return jnp.sum(found.coef**2), found

    slope, found = jax.jit(jax.grad(loss, has_aux=True))(0.02)
    here, above, below, _ = solve_each("softmax", [given | {"l2": 0.02 + h} for h in (0, 1e-6, -1e-6, 0)])
    assert_same(found, here)
    assert slope == pytest.approx(np.sum(above.coef**2 - below.coef**2) / 2e-6, rel=1e-6)


def test_an_optax_optimiser_is_judged_like_any_solver():
    X, y = problem("linear", 40, 3)
    run = jax.jit(lambda steps: jaxreg.solve(X, y, solver=optax.adam(0.1), max_iter=steps))
    assert run(3).status == "max_iter"
    assert run(1000).converged
    assert violation(run(1000), X, y, "linear") < 1e-8


def test_a_gradient_by_what_a_loss_closes_over():
    X, y = problem("linear", 40, 3)

    def slope(shrink):
        return jaxreg.solve(X, y, jaxreg.Family(loss=lambda z, y: (z - shrink * y) ** 2)).coef[0]

    assert jax.jit(jax.grad(slope))(0.5) == pytest.approx(np.linalg.lstsq(X - X.mean(axis=0), y)[0][0])


@pytest.mark.parametrize("x64", [False, True])
def test_float32_stays_float32(x64):
    X, y = problem("logistic", 500, 6)
    X = (X * np.geomspace(0.01, 100, 6) + 5).astype(np.float32)
    with jax.numpy_rank_promotion("allow"):
        wanted = jaxreg.fit(X, y, "logistic", l1=0.01)
    with jax.enable_x64(x64):
        found = jaxreg.solve(X, y, "logistic", l1=0.01)
    assert found.coef.dtype == found.cost.dtype == np.float32
    assert_same(found, wanted, 1e-4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": np.arange(40) % 2 * 2 - 1}, r"y\[0\] is -1 .* needs values from 0 to 1"),
        ({"y": np.zeros(39)}, r"y has shape \(39,\)"),
        ({"family": "softmax", "y": np.arange(40) % 3 + 1, "n_classes": 3}, "classes coded 0 to 2"),
        ({"n_classes": 3}, 'use "softmax"'),
        ({"weights": -np.ones(40)}, "must not be negative"),
        ({"l2": np.ones(5)}, "one a column"),
        ({"l1": 0.1, "solver": "lbfgs"}, "exact zeros"),
    ],
)
def test_what_is_not_traced_is_checked(change, words):
    X, y = problem("logistic", 40, 3)
    with pytest.raises(ValueError, match=words):
        jaxreg.solve(**{"X": X, "y": y, "family": "logistic"} | change)


def test_traced_labels_need_a_count():
    with pytest.raises(ValueError, match="pass n_classes"):
        jax.jit(lambda X, y: jaxreg.solve(X, y, "softmax"))(*problem("softmax"))


@pytest.mark.parametrize("stray", [1.0, 1e9], ids=["plain", "wild"])
def test_a_tall_table_whose_sample_misses_a_column_and_an_outlier(stray):
    X, y = problem("logistic", 70_001, 15)
    weights = (np.arange(len(y)) % 3).astype(float)
    X[:, 0], X[1, 1], y[[1, 2]] = np.isin(np.arange(len(y)), [1, 2]), stray, [1, 0]
    with jax.enable_x64(True):
        found = jaxreg.solve(X, y, "logistic", l2=1e-6, weights=weights)
    wanted = jaxreg.fit(X, y, "logistic", l2=1e-6, weights=weights, tol=1e-16)
    assert found.converged
    assert float(found.cost) == pytest.approx(wanted.cost, rel=1e-10)
    np.testing.assert_allclose(found.coef, wanted.coef, atol=1e-5)
