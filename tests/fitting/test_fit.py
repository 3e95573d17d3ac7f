"""Every route through `fit` reaches the optimum."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import optax
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from support import FAMILIES, excess, problem

import jaxreg

SIZES = {"small": (300, 4), "medium": (30_000, 40), "tall": (300_000, 4)}


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("family", FAMILIES)
def test_reaches_the_optimum_on_unscaled_columns(family, size, solver):
    X, y = problem(family, *SIZES[size])
    X = (X + 20) * np.geomspace(1e-3, 1e4, X.shape[1])
    model = jaxreg.fit(X, y, family, solver=solver)
    assert model.status == "converged"
    assert excess(model, X, y) < 1e-9
    assert model.history[-1] == model.cost < model.history[0]
    assert len(model.history) == model.n_iter + 1


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("family", FAMILIES)
def test_penalty_weights_and_offset(family, size, intercept):
    X, y = problem(family, *SIZES[size], seed=1)
    rng = np.random.default_rng(0)
    offset = rng.standard_normal((len(y), 3) if family == "softmax" else len(y))
    options = {"l2": 0.01, "weights": rng.poisson(1, len(y)), "offset": offset, "intercept": intercept}
    model = jaxreg.fit(X + 3, y, family, **options)
    assert model.converged
    assert excess(model, X + 3, y, **options) < 1e-9
    assert intercept or not np.any(model.intercept)


@pytest.mark.parametrize("rows", [300, 100_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_statsmodels_to_8_digits(family, rows):
    X, y = problem(family, rows, 9)
    model, A = jaxreg.fit(X, y, family), sm.add_constant(X)
    found = np.concatenate([[model.intercept], model.coef])
    if family == "linear":
        wanted = sm.OLS(y, A).fit().params
    elif family == "logistic":
        wanted = sm.Logit(y, A).fit(tol=1e-13, disp=False).params
    else:
        found, wanted = found[:, 1:] - found[:, :1], sm.MNLogit(y, A).fit(tol=1e-13, disp=False).params
    np.testing.assert_allclose(found, wanted, rtol=1e-8)


@pytest.mark.parametrize("family", ["logistic", "softmax"])
def test_agrees_with_scikit_learn(family):
    X, y = problem(family)
    model = jaxreg.fit(X, y, family, l2=1 / len(y))
    peer = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(model.coef, peer.coef_.T.squeeze(), atol=1e-8)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-8)
    np.testing.assert_array_equal(model.predict(X), peer.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [False, True],
        ["no", "yes"],
        [1, 2],
        [0.0, 1.0],
        np.array(["a", "b"], object),
        [1, 2, 3],
        ["x", "y", "z"],
    ],
)
def test_labels_of_any_kind(labels):
    family, labels = "logistic" if len(labels) == 2 else "softmax", np.asarray(labels)
    X, y = problem(family)
    coded, model = jaxreg.fit(X, y, family), jaxreg.fit(X, labels[y], family)
    np.testing.assert_array_equal(model.classes, labels)
    np.testing.assert_array_equal(model.coef, coded.coef)
    np.testing.assert_array_equal(model.predict(X), labels[coded.predict(X)])


@pytest.mark.parametrize(
    ("family", "solver"),
    [
        ("logistic", optax.lbfgs()),
        ("linear", optax.adam(0.1)),
        ("softmax", optax.adam(0.1)),
        ("logistic", optax.sgd(0.7)),
    ],
)
def test_optax_optimisers_converge_on_unscaled_columns(family, solver):
    X, y = problem(family)
    X = (X + 20) * np.geomspace(1e-3, 1e4, 4)
    model = jaxreg.fit(X, y, family, solver=solver)
    assert model.converged
    assert excess(model, X, y) < 1e-9


def test_minibatches_follow_the_seed_and_admit_their_noise():
    X, y = problem("logistic", 2000)
    solver = optax.sgd(0.05)
    with pytest.warns(jaxreg.ConvergenceWarning, match="max_iter"):
        first, again, other = (jaxreg.fit(X, y, "logistic", solver=solver, batch_size=64, seed=s) for s in (0, 0, 1))
    assert first.status == "max_iter"
    assert 1e-9 < excess(first, X, y) < 1e-2
    assert first.cost == again.cost != other.cost


def test_divergence_is_reported_with_the_last_finite_point():
    X, y = problem("linear")
    with pytest.warns(jaxreg.ConvergenceWarning, match="learning rate"):
        model = jaxreg.fit(X, y, solver=optax.sgd(100.0))
    assert model.status == "nonfinite"
    assert np.isfinite(model.coef).all()


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton", optax.sgd(1e-9)])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("max_iter", [0, 1])
def test_a_fit_cut_short_says_so(solver, size, max_iter):
    X, y = problem("logistic", *SIZES[size], strength=3)
    with pytest.warns(jaxreg.ConvergenceWarning, match="Raise max_iter"):
        model = jaxreg.fit(X, y, "logistic", solver=solver, max_iter=max_iter)
    assert (model.status, model.converged, model.n_iter) == ("max_iter", False, max_iter)


@pytest.mark.parametrize("family", FAMILIES)
def test_tight_tolerance_on_large_data(family):
    X, y = problem(family, *SIZES["medium"])
    model = jaxreg.fit(X, y, family, tol=1e-16)
    assert model.converged
    assert excess(model, X, y) < 1e-15


def test_repeats_exactly_even_from_threads_and_changes_no_input():
    X, y = problem("logistic", *SIZES["medium"])
    X.flags.writeable = y.flags.writeable = False
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: jaxreg.fit(X, y, "logistic"), range(3)))
    assert len({model.coef.tobytes() for model in models}) == 1
    assert models[0].coef.dtype == np.float64
    assert not jax.config.jax_enable_x64


def test_holds_under_strict_settings():
    with jax.numpy_rank_promotion("raise"), np.errstate(all="raise"):
        for size in ("small", "medium"):
            X, y = problem("softmax", *SIZES[size])
            model = jaxreg.fit(X, y, "softmax")
            assert model.converged
            np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_importing_the_package_and_its_commands_is_light():
    code = "import sys, jaxreg.cli; print({'jax', 'optax', 'matplotlib', 'scipy', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
