"""`fit_many` and `bootstrap`, against loops over `fit`."""

import numpy as np
import pytest
from support import assert_same, problem

import jaxreg
from jaxreg.batches import routes, small


def stacked(family, count=12):
    X, y = zip(*(problem(family, seed=seed) for seed in range(count)), strict=True)
    return np.stack(X), np.stack(y)


@pytest.fixture
def all_at_once(monkeypatch):
    monkeypatch.setattr(routes, "estimate", lambda *_: pytest.fail("a problem was fitted on its own"))


@pytest.mark.usefixtures("all_at_once")
def test_many_chunks_of_problems_with_text_labels():
    X, y = stacked("logistic", 150)
    y = np.array(["no", "yes"])[y]
    fits = jaxreg.fit_many(X, y, "logistic", l2=0.01)
    assert fits.coef.shape == (150, 4)
    assert fits.converged.all()
    for i in 0, 63, 64, 149:
        wanted = jaxreg.fit(X[i], y[i], "logistic", l2=0.01)
        assert_same(fits[i], wanted, 1e-8)
        np.testing.assert_array_equal(fits[i].predict(X[i]), wanted.predict(X[i]))


@pytest.mark.usefixtures("all_at_once")
def test_softmax_with_every_option():
    (X, y), rng = stacked("softmax"), np.random.default_rng(0)
    weights, offset = rng.poisson(1, y.shape), rng.normal(size=(300, 3))
    options = {"l1": 0.02, "penalty_factors": [0, 1, 1, 2], "standardize": True, "offset": offset}
    for i, found in enumerate(jaxreg.fit_many(X, y, "softmax", weights=weights, **options)):
        assert_same(found, jaxreg.fit(X[i], y[i], "softmax", weights=weights[i], **options))


def test_bad_and_hard_problems_spoil_only_themselves():
    X, y = stacked("logistic")
    y = y.astype(float)
    X[0, 7, 1], y[1, 3], y[2, 9], y[3] = np.nan, np.nan, 2, 1
    X[4, :, 0], X[5, :, 3], X[6, 5, 0], X[7, :, 1] = y[4], X[5, :, 2], 1e9, 4
    with pytest.warns(jaxreg.ConvergenceWarning, match=r"4 of 12 fits failed.*X\[7, 1\] is NaN"):
        fits = jaxreg.fit_many(X, y, "logistic")
    assert fits.status.tolist() == ["invalid"] * 4 + ["separated"] + ["converged"] * 7
    assert np.isnan(fits.coef[:4]).all()
    assert "3 classes" in fits[2].message
    for i in range(4, 12):
        wanted = jaxreg.fit(X[i], y[i], "logistic")
        assert_same(fits[i], wanted)
        assert fits[i].dependent.tolist() == wanted.dependent.tolist()


def test_a_problem_without_a_class_is_named():
    X, y = stacked("softmax", 3)
    y[1] %= 2
    with pytest.warns(jaxreg.ConvergenceWarning, match=r"classes \[0, 1\], but the other problems have \[0, 1, 2\]"):
        assert jaxreg.fit_many(X, y, "softmax").converged.tolist() == [True, False, True]


@pytest.mark.usefixtures("all_at_once")
def test_many_targets_of_least_squares():
    X, rng = problem("linear")[0] * [1, 10, 100, 1e-3] + 50, np.random.default_rng(0)
    y, weights = rng.standard_normal((100, 300)) * np.geomspace(1e-6, 1e6, 100)[:, None], rng.poisson(1, 300)
    y[0], y[1] = X @ [1, 2, 3, 4], 0
    root, A = np.sqrt(weights)[:, None], np.column_stack([X - 50, np.ones(300)])
    wanted = np.linalg.lstsq(root * A, root * y.T)[0][:-1].T
    np.testing.assert_allclose(jaxreg.fit_many(X, y, weights=weights).coef, wanted, rtol=1e-7)


def test_large_problems_go_one_by_one(monkeypatch):
    monkeypatch.setattr(small, "WORTH_COMPILING", np.inf)
    X, y = stacked("poisson")
    for found, each in zip(jaxreg.fit_many(X[0], y, "poisson"), y, strict=True):
        assert_same(found, jaxreg.fit(X[0], each, "poisson"))


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [((9, 2), (9,), "problems, rows"), ((9, 2), (9, 5), r"pass y\.T"), ((4, 9, 2), (5, 9), r"or \(5, 9, p\)")],
)
def test_wrong_shapes_are_named(X, y, words):
    with pytest.raises(ValueError, match=words):
        jaxreg.fit_many(np.ones(X), np.ones(y))


@pytest.mark.usefixtures("all_at_once")
@pytest.mark.parametrize("family", ["linear", "logistic", "softmax", "poisson"])
def test_a_resample_is_a_fit_on_the_drawn_rows(family):
    X, y = problem(family, 2000)
    found = jaxreg.bootstrap(X, y, family, n_resamples=40, l2=0.001, tol=1e-18)
    for i in 0, 39:
        rows = np.repeat(np.arange(2000), found.counts(i))
        assert len(rows) == 2000
        assert_same(found.fits[i], jaxreg.fit(X, y, family, l2=0.001, weights=np.bincount(rows, minlength=2000)))


@pytest.mark.parametrize("clustered", [False, True])
def test_intervals_agree_with_sandwich_errors(clustered):
    X, y = problem("linear", 2000)
    cluster = np.arange(2000) // 5 if clustered else None
    if clustered:
        X, y = X[cluster], y[cluster]
    found = jaxreg.bootstrap(X, y, cluster=cluster)
    table = found.model.summary("hc0", cluster)
    np.testing.assert_allclose(found.stderr, table.stderr[1:], rtol=0.08)
    for method in "percentile", "basic":
        bounds = found.interval(0.9, method)
        ends = (np.vstack([bounds.intercept, bounds.coef]) - table.estimate[:, None]) / table.stderr[:, None]
        np.testing.assert_allclose(ends, [[-1.645, 1.645]] * 5, atol=0.25)


def test_frequencies_are_drawn_as_repeated_rows():
    X, y = problem("linear")
    weights = np.arange(300) % 3 * 10
    found = jaxreg.bootstrap(X, y, weights=weights, weights_are="frequency")
    np.testing.assert_allclose(found.stderr, found.model.summary("hc0", weights_are="frequency").stderr[1:], rtol=0.08)
    assert found.counts(0) @ weights == pytest.approx(3000)
    with pytest.raises(ValueError, match="weights_are"):
        jaxreg.bootstrap(X, y, weights=weights)


def test_a_resample_that_misses_a_rare_column_says_nothing_of_it():
    X, y = problem("linear")
    X[:, 3] = np.arange(300) == 7
    found = jaxreg.bootstrap(X, y, n_resamples=20)
    assert np.isnan(found.coef[:, 3]).tolist() == [found.counts(i)[7] == 0 for i in range(20)]
    assert np.isfinite(found.interval().coef).all()


def test_the_seed_decides_the_resamples():
    X, y = problem("linear", 2000)
    first, longer, other = (jaxreg.bootstrap(X, y, n_resamples=n, seed=s).coef for n, s in ((5, 1), (50, 1), (5, 2)))
    np.testing.assert_allclose(first, longer[:5], rtol=1e-9)
    assert not np.allclose(first, other)
