import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der
from support import problem

import jaxreg
from jaxreg import ConvergenceWarning, minimize


def rosenbrock(x):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("size", [1e-8, 1, 1e8])
def test_rosenbrock_at_any_scale(scale, size):
    found = minimize(lambda x: scale * rosenbrock(x / size), size * np.array([-1.2, 1, 0.5]))
    assert (found.status, found.precision) == ("converged", "float64")
    np.testing.assert_allclose(found.x / size, 1, atol=1e-7)
    assert found.history[-1] == found.cost
    assert not jax.config.jax_enable_x64


def test_a_large_constant_does_not_stop_it_early():
    np.testing.assert_allclose(minimize(lambda x: 1e9 + rosenbrock(x), [-1.2, 1]).x, 1, atol=1e-5)


@given(seed=st.integers(0, 1000), condition=st.sampled_from([1, 1e3, 1e6]))
def test_quadratics(seed, condition):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.standard_normal((6, 6)))[0]
    A, b = basis * np.geomspace(1, condition, 6) @ basis.T, rng.standard_normal(6)
    found = minimize(lambda x, A, b: x @ A @ x / 2 - b @ x, np.zeros(6), args=(A, b))
    assert found.converged
    np.testing.assert_allclose(found.x, np.linalg.solve(A, b), atol=1e-6)


@pytest.mark.parametrize("solver", ["lbfgs", optax.lbfgs(), optax.adam(0.1)], ids=["own", "optax", "adam"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_the_tutorial_cost_on_a_pytree(solver, by_hand):
    X, y = problem("logistic")
    found = minimize(
        lambda x, X, y: jaxreg.costs.logistic(x["theta"], X, y),
        {"theta": jnp.zeros(4), "name": "kept", "count": np.arange(2)},
        args=(X, y),
        grad=(lambda x, X, y: x | {"theta": jaxreg.gradients.logistic(x["theta"], X, y)}) if by_hand else None,
        solver=solver,
    )
    assert found.converged
    assert found.x["name"] == "kept"
    np.testing.assert_allclose(found.x["theta"], jaxreg.fit(X, y, "logistic", intercept=False).coef, atol=1e-5)


def test_numpy_code():
    def cost(x):
        return rosen(np.asarray(x))

    np.testing.assert_allclose(minimize(cost, [-1.2, 1], grad=lambda x: rosen_der(np.asarray(x))).x, 1, atol=1e-7)
    found = minimize(rosenbrock, [-1.2, 1], grad=lambda x: rosen_der(np.asarray(x)), solver=optax.lbfgs())
    np.testing.assert_allclose(found.x, 1, atol=1e-7)
    with pytest.raises(TypeError, match="pass grad="):
        minimize(cost, [-1.2, 1])


def test_python_branches_and_a_domain():
    found = minimize(lambda x: x - jnp.log(x) if x > 0 else jnp.inf, 30.0)
    assert found.converged
    assert found.x == pytest.approx(1)


@pytest.mark.parametrize("cost", [lambda x: jnp.sum(x**2), lambda x: jnp.sum(x**4), lambda x: jnp.sum(jnp.cosh(x))])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_minimum_at_zero(cost, start):
    found = minimize(cost, start * np.array([1.0, -2.0, 0.3]))
    assert found.converged
    np.testing.assert_allclose(found.x, 0, atol=1e-6)


def test_a_float32_carry_keeps_its_precision():
    def cost(x):
        return jax.lax.scan(lambda total, each: (total + (each - 2) ** 2, None), np.float32(1), x)[0]

    found = minimize(cost, jnp.arange(3.0))
    assert (found.status, found.precision) == ("converged", "float32")
    np.testing.assert_allclose(found.x, 2, atol=1e-3)


def test_random_numbers_stay_the_callers():
    found = minimize(lambda x: jnp.sum((x - jax.random.normal(jax.random.key(0), (3,))) ** 2), jnp.zeros(3))
    np.testing.assert_allclose(found.x, jax.random.normal(jax.random.key(0), (3,)), atol=1e-5)


@pytest.mark.parametrize(
    ("cost", "options", "statuses"),
    [
        (rosenbrock, {"max_iter": 3}, ["max_iter"]),
        (rosenbrock, {"grad": lambda x: -jax.grad(rosenbrock)(x)}, ["stalled"]),
        (rosenbrock, {"solver": optax.sgd(1.0)}, ["nonfinite"]),
        (rosenbrock, {"solver": optax.sgd(1e-12), "max_iter": 50}, ["max_iter"]),
        (jnp.sum, {"max_iter": 200}, ["max_iter", "stalled", "nonfinite"]),
    ],
)
def test_failure_is_admitted(cost, options, statuses):
    with pytest.warns(ConvergenceWarning):
        found = minimize(cost, [-1.2, 1], **options)
    assert found.status in statuses
    assert np.isfinite(found.x).all()


@pytest.mark.parametrize(
    ("cost", "x0", "options", "message"),
    [
        (lambda x: x, np.ones(2), {}, "one real number"),
        (jnp.log, -1.0, {}, "cost at x0 is nan"),
        (jnp.linalg.norm, np.zeros(2), {}, r"gradient at x0\[0\]"),
        (jnp.sum, np.array([1, np.nan]), {}, r"x0\[1\] is NaN"),
        (jnp.sum, np.ones(2), {"grad": lambda x: x[:1]}, r"shape \(1,\)"),
        (jnp.sum, {}, {}, "no numbers"),
        (jnp.sum, np.ones(2), {"solver": "newton"}, "solver"),
    ],
)
def test_bad_input(cost, x0, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(cost, x0, **options)


@pytest.mark.parametrize("closed_over", [False, True])
def test_data_keep_their_digits_and_later_work_keeps_its_precision(closed_over):
    target = np.array([1 + 1e-9, 2 - 1e-9])
    if closed_over:
        found = minimize(lambda x: jnp.sum((x - target) ** 2), np.zeros(2))
    else:
        earlier = jax.jit(lambda x: x - target)
        earlier(jnp.zeros(2))  # leaves JAX holding a float32 form of the array
        found = minimize(lambda x, target: jnp.sum((x - target) ** 2), np.zeros(2), args=(target,))
    np.testing.assert_allclose(found.x, target, rtol=1e-12)
    assert jax.jit(lambda x: x * target)(jnp.ones(2)).dtype == (jnp.ones(2) @ target).dtype == np.float32


def test_a_second_call_compiles_nothing_even_for_other_data(caplog):
    def call(target):
        def cost(x):
            return jnp.sum(jax.nn.softplus(x - target) + jax.nn.softplus(target - x))

        assert jaxreg.check_grad(cost, np.ones(3)).ok
        np.testing.assert_allclose(jaxreg.minimize(cost, np.zeros(3)).x, target, atol=1e-6)

    call(np.arange(3.0))
    with jax.log_compiles():
        call(-np.arange(3.0))
    assert "Compiling" not in caplog.text


def test_a_change_to_what_the_function_reads_is_never_missed():
    settings = {}

    @jax.custom_vjp
    def square(x):
        return x**2

    square.defvjp(lambda x: (x**2, x), lambda x, bar: (settings["slope"] * x * bar,))

    def cost(x):
        return (x - settings["centre"]) ** 2 + jax.jit(lambda x: jnp.sum((x - settings["array"]) ** 2))(x)

    for centre, value, slope in [(1.0, 1.0, 2.0), (1 + 2e-4, 1.0, 3.0), (1.0, 3.0, 2.0)]:
        settings.update(centre=centre, array=np.full(1, value), slope=slope)
        assert jaxreg.minimize(cost, 0.0).x == pytest.approx((centre + value) / 2, abs=1e-7)
        assert jaxreg.check_grad(square, 1.5).ok == (slope == 2)
