"""The same rows give the same fit, wherever they lie."""

import jax
import numpy as np
import optax
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from support import FAMILIES, assert_same, excess, in_batches, problem, thinned, violation

import jaxreg
from jaxreg.design import build, stream
from jaxreg.design.resident import Resident


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(stream, "LARGE_FILE", 0)
    monkeypatch.setattr(stream, "PART_BYTES", (2**19, 2**21))
    monkeypatch.setattr(stream, "FILE_PART_BYTES", 2**21)
    monkeypatch.setattr(stream, "SAMPLE_BYTES", 2**21)


def stored(kind, X, y, folder, **rest):
    """The arguments of `fit`."""
    if kind == "batches":
        return {"X": in_batches(X, y, rest.get("weights"), rest.get("offset"))}
    if kind == "sparse batches":
        return {"X": in_batches(sp.csr_array(X), y, rest.get("weights"), rest.get("offset"))}
    if kind == "file":
        np.save(folder / "X.npy", X)
        X = np.load(folder / "X.npy", mmap_mode="r")
    if kind == "sharded":
        with jax.enable_x64(True):
            X, y = jax.device_put(
                (X, y), jax.NamedSharding(jax.sharding.Mesh(jax.devices("cpu"), "rows"), jax.P("rows"))
            )
        assert len(X.devices()) == 4
    more = {"devices": (jax.local_devices() * 7)[:7]} if kind == "devices" else {}
    return {"X": sp.csr_array(X) if kind == "sparse" else X, "y": y, **rest, **more}


def assert_same_summary(found, wanted, **options):
    found, wanted = found.summary(**options), wanted.summary(**options)
    for name in ("stderr", "n", "log_likelihood", "deviance", "null_deviance"):
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), rtol=1e-7)


@pytest.mark.parametrize("kind", ["sparse", "batches", "file", "sharded"])
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_one_dense_array(family, kind, tmp_path):
    X, y = thinned(family)
    order = np.argsort(y, kind="stable")  # so that a part lacks a class
    X, y = X[order], y[order]
    wanted = jaxreg.fit(X, y, family, tol=1e-16)
    found = jaxreg.fit(family=family, tol=1e-16, **stored(kind, X, y, tmp_path))
    assert_same(found, wanted)
    assert_same_summary(found, wanted)


@pytest.mark.parametrize("kind", ["sparse", "sparse batches", "devices"])
def test_every_option_with_awkward_columns(kind, tmp_path):
    (X, y), rng = thinned("logistic"), np.random.default_rng(1)
    X[:, 0], X[:, 1], X[:, 2] = 1.7e9 + 1e3 * rng.normal(size=len(y)), np.arange(len(y)) % 3001 == 7, 3
    X[77, 5] = 1e9 if kind == "sparse" else 1
    rest = {
        "weights": rng.integers(3, size=len(y)) * (np.arange(len(y)) < 19_000) * 1.0,
        "offset": np.cos(np.arange(len(y))),
    }
    y = np.array(["no", "yes"])[y]
    for options in ({"l2": 1e-4}, {"l1": 1e-3, "standardize": True}):
        wanted = jaxreg.fit(X, y, "logistic", tol=1e-16, **rest, **options)
        found = jaxreg.fit(family="logistic", tol=1e-16, **stored(kind, X, y, tmp_path, **rest), **options)
        assert_same(found, wanted, 1e-6)
        np.testing.assert_array_equal(found.classes, ["no", "yes"])


@pytest.mark.parametrize("kind", ["sparse", "batches"])
def test_dependent_and_separating_columns_are_named(kind, tmp_path):
    X, y = thinned("logistic")
    X[:, 2] = X[:, 0] - 3 * X[:, 1]
    found = jaxreg.fit(family="logistic", tol=1e-16, **stored(kind, X, y, tmp_path))
    assert found.dependent.tolist() == [0, 1, 2]
    assert_same(found, jaxreg.fit(X, y, "logistic", tol=1e-16))
    X[:, 2] = (np.arange(len(y)) % 900 == 0) & (y == 1)
    found = jaxreg.fit(family="logistic", **stored(kind, X, y, tmp_path))
    assert (found.status, found.separating.tolist()) == ("separated", [2])


@pytest.mark.parametrize("kind", ["sparse", "file"])
def test_robust_errors(kind, tmp_path):
    X, y = thinned("logistic")
    found, wanted = (
        jaxreg.fit(family="logistic", tol=1e-16, **stored(kind, X, y, tmp_path)),
        jaxreg.fit(X, y, "logistic", tol=1e-16),
    )
    assert_same_summary(found, wanted, cov="hc1")
    assert_same_summary(found, wanted, cluster=np.arange(len(y)) % 70)


@pytest.mark.parametrize("kind", ["sparse", "batches"])
def test_a_path(kind, tmp_path):
    X, y = thinned("softmax", 3000)
    path = jaxreg.fit_path(family="softmax", l1=6, **stored(kind, X, y, tmp_path))
    assert max(violation(each, X, y, "softmax", each.l1) for each in path) < 1e-8


def test_sparse_cross_validation_bootstrap_and_prediction():
    X, y = thinned("logistic", 3000)
    ridges = [1.0, 0.01, 1e-4]
    found, wanted = (jaxreg.cross_validate(each, y, "logistic", l2=ridges, folds=2) for each in (sp.coo_array(X), X))
    np.testing.assert_allclose(found.scores, wanted.scores, rtol=1e-8)
    np.testing.assert_allclose(found.model.predict_proba(sp.csc_matrix(X)), wanted.model.predict_proba(X), rtol=1e-7)
    found, wanted = (jaxreg.bootstrap(each, y, "logistic", n_resamples=3, tol=1e-18) for each in (sp.csr_array(X), X))
    np.testing.assert_allclose(found.coef, wanted.coef, atol=1e-6)


def test_shards_on_accelerators_stay_there(monkeypatch, tmp_path):
    X, y = thinned("logistic")
    wanted = jaxreg.fit(X, y, "logistic", l2=1e-4, tol=1e-16)
    monkeypatch.setattr(build, "is_accelerator", lambda device: True)
    monkeypatch.setattr(Resident, "read", lambda *_: pytest.fail("rows went to the host"))
    found = jaxreg.fit(family="logistic", l2=1e-4, tol=1e-16, **stored("sharded", X, y, tmp_path))
    assert_same(found, wanted)
    assert [part.X.device for part in found.evidence.objective.design.parts] == jax.devices("cpu")


def test_columns_that_are_multiples_of_others():
    rng = np.random.default_rng(0)
    X = sp.random_array((500, 3000), density=0.002, rng=rng, data_sampler=lambda size: rng.integers(-2, 4, size))
    X, y, l2 = (
        sp.hstack([X, -2 * X, np.ones((500, 1))], "csr"),
        rng.integers(3, size=500),
        rng.uniform(1e-3, 1e-2, 6001),
    )
    weights = rng.integers(3, size=500)
    model = jaxreg.fit(X, y, "softmax", l2=l2, weights=weights, tol=1e-16)
    assert violation(model, X, y, "softmax", l2=l2, weights=weights) < 1e-9


@pytest.mark.parametrize("accelerator", [False, True])
def test_a_wide_sparse_table_is_never_dense(accelerator, monkeypatch):
    X = sp.random_array((20_000, 300_000), density=3e-5, rng=0, format="csr")
    y = X @ np.cos(np.arange(X.shape[1])) > 0
    monkeypatch.setattr(build, "is_accelerator", lambda device: accelerator)
    model = jaxreg.fit(X, y, "logistic", l2=1e-5, tol=1e-16)
    assert violation(model, X, y, "logistic", l2=1e-5) < 1e-10


def test_optax_on_a_sparse_table():
    X, y = thinned("linear", 3000)
    assert excess(jaxreg.fit(sp.csr_array(X), y, solver=optax.adam(0.1)), X, y) < 1e-9


@given(st.integers(0, 10**6), st.sampled_from([sp.csr_matrix, sp.csc_array, sp.coo_array]), st.booleans())
def test_repeated_and_unsorted_entries_add_up_and_stay_as_they_are(seed, kind, intercept):
    rng = np.random.default_rng(seed)
    rows, columns, values = np.sort(rng.integers(60, size=150)), rng.integers(4, size=150), rng.integers(4, size=150)
    X, y = kind(sp.csr_array((values, columns, np.searchsorted(rows, np.arange(61))), (60, 4))), rng.normal(size=60)
    before = X.data.copy()
    assert excess(jaxreg.fit(X, y, l2=0.01, intercept=intercept), X.toarray(), y, 0.01, intercept=intercept) < 1e-12
    np.testing.assert_array_equal(X.data, before)


@pytest.mark.parametrize("kind", ["sparse", "batches", "file"])
def test_a_nan_is_found(kind, tmp_path):
    X, y = problem("linear")
    X[41, 2] = np.nan
    with pytest.raises(ValueError, match=r"X\[41, 2\] is NaN"):
        jaxreg.fit(**stored(kind, X, y, tmp_path))
