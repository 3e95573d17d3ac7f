import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxreg import assert_grad, check_grad, check_hvp

X = np.array([0.3, -1.2, 0.8, 2.0])
SQUARE = np.random.default_rng(0).standard_normal((3, 3))


def sines(x):
    return jnp.sin(x).sum()


@jax.custom_vjp
def miswired(x):
    return sines(x)


miswired.defvjp(lambda x: (sines(x), x), lambda x, bar: (bar * jnp.sin(x),))


@pytest.mark.parametrize(
    ("f", "grad", "culprit"),
    [
        (sines, jnp.sin, "supplied"),
        (miswired, jnp.cos, "autodiff"),
        (miswired, jnp.sin, "both"),
        (lambda x: jnp.sum(x * jax.lax.stop_gradient(x)), lambda x: 2 * x, "autodiff"),
        (lambda x: jnp.where(x > 0, jnp.sqrt(x), 0).sum(), None, "autodiff"),
    ],
)
def test_the_odd_one_out(f, grad, culprit):
    report = check_grad(f, X, grad)
    assert (report.verdict, report.culprit) == ("fail", culprit)


@pytest.mark.parametrize(
    ("change", "slip"),
    [
        (lambda g: -g, "flipped sign"),
        (lambda g: 2 * g, "factor of 2"),
        (lambda g: g / 9, "a sum over 9 rows"),
        (lambda g: g + 0.25, "shift of 0.25"),
        (lambda g: g.T, "transposed"),
        (lambda g: g.ravel(), "wrong shape"),
        (lambda g: 0 * g, "left at zero"),
        (lambda g: g * np.nan, "not finite"),
    ],
)
def test_the_slip_is_named(change, slip):
    assert slip in check_grad(sines, SQUARE, change(np.cos(SQUARE))).slip


def test_places_in_a_pytree_come_worst_first():
    x = {"w": SQUARE, "<b>": [X, 1.5]}
    grad = jax.tree.map(np.cos, x)
    grad["w"][2, 1] += 0.01
    grad["<b>"][0][3] += 1
    report = check_grad(lambda x: sum(map(sines, jax.tree.leaves(x))), x, grad)
    assert [(entry.path, entry.index) for entry in report.wrong] == [("['<b>'][0]", (3,)), ("['w']", (2, 1))]
    assert report.wrong[0].numerical == pytest.approx(np.cos(2), abs=report.wrong[0].error)
    assert "&lt;b&gt;" in report._repr_html_()


@pytest.mark.parametrize("size", [3, 40])
def test_a_jacobian_is_checked_by_output_and_entry(size):
    x = np.linspace(0.1, 1, size)
    jacobian = np.diag(np.cos(x))
    assert check_grad(jnp.sin, x, jacobian).ok
    jacobian[2, 1] = 0.01
    assert [entry.index for entry in check_grad(jnp.sin, x, jacobian).wrong] == [(2, 1)]


def test_hessian_vector_products():
    assert check_hvp(sines, X, lambda x, v: -jnp.sin(x) * v).ok
    assert "flipped sign" in check_hvp(sines, X, lambda x, v: jnp.sin(x) * v).slip


@pytest.mark.parametrize(("factor", "order"), [(1, 2), (1.1, 1)])
def test_the_taylor_remainder_falls_at_the_known_rate(factor, order):
    assert check_grad(sines, X, factor * np.cos(X)).taylor().slope == pytest.approx(order, abs=0.1)


def test_assert_grad_shows_the_report():
    assert_grad(sines, X, jnp.cos)
    with pytest.raises(AssertionError, match=r"(?s)FAIL.*flipped sign.*x\[0\]"):
        assert_grad(sines, X, lambda x: -jnp.cos(x))


@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (sines, np.array([1, np.nan]), r"x\[1\] is NaN"),
        (sines, np.zeros(0), "holds no numbers"),
        (sines, np.ones(2, complex), "complex"),
        (lambda x: (sines(x), x), X, "picks one result"),
        (lambda x: np.sin(np.asarray(x)).sum(), X, "pass grad="),
    ],
)
def test_bad_input(f, x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_grad(f, x)
