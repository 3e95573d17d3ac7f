"""`fit_path` and `cross_validate`."""

import io

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.model_selection import KFold, TimeSeriesSplit
from support import FAMILIES, assert_same, problem, row_terms, violation

import jaxreg
from jaxreg import meter
from jaxreg.solvers import pivoting


@pytest.mark.parametrize("shape", [(300, 12), (60, 400)], ids=str)
@pytest.mark.parametrize("family", [*FAMILIES, "poisson"])
def test_an_automatic_path_starts_where_the_first_column_enters(family, shape):
    X, y = problem(family, *shape)
    offset = np.cos(np.arange(len(y))) if family == "poisson" else None
    path = jaxreg.fit_path(X, y, family, l1=25, offset=offset)
    assert path.converged.all()
    assert not path.coef[0].any()
    assert jaxreg.fit(X, y, family, l1=0.999 * path.l1[0], offset=offset).coef.any()
    for l1, model in zip(path.l1, path, strict=True):
        assert violation(model, X, y, family, l1, offset=offset) < 1e-8


@pytest.mark.parametrize("family", ["linear", "logistic"])
@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([0, 3, 300]), st.booleans(), st.sampled_from([1, 20]))
def test_a_small_path_is_optimal_whether_or_not_pivoting_ends(family, seed, p, shared, intercept, rounds):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, p)) + shared * rng.standard_normal((200, 1))
    y = X @ rng.standard_normal(p) / (1 + shared) + 3 * rng.logistic(size=200)
    y = (y > 0) * 1.0 if family == "logistic" else y
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pivoting, "ROUNDS", rounds)
        path = jaxreg.fit_path(X, y, family, l1=6, l2=1e-3, intercept=intercept)
        models = [*path, jaxreg.fit(X, y, family, l1=path.l1[3], l2=1e-3, intercept=intercept)]
    for model in models:
        z = X @ model.coef + model.intercept
        losses, slopes = ((z - y) ** 2 / 2, z - y) if family == "linear" else (np.logaddexp(0, z) - y * z, expit(z) - y)
        grad, size = slopes @ X / 200 + 1e-3 * model.coef, np.abs(model.coef)
        excess = np.where(size > 0, np.abs(grad + model.l1 * np.sign(model.coef)), np.abs(grad) - model.l1)
        assert max(excess.max(), intercept * abs(slopes.mean())) < 1e-7 * (1 + shared)
        assert model.cost == pytest.approx(losses.mean() + model.l1 * size.sum() + 1e-3 * size @ size / 2, rel=1e-10)


@given(st.integers(0, 999), st.integers(3, 12), st.sampled_from(["logistic", "poisson"]))
def test_a_lasso_on_a_singular_hessian(seed, m, family):
    X, y = np.random.default_rng(seed).standard_normal((m, 5)), np.arange(m) % 2
    X[:, 1] = 2 * X[:, 0]
    assert violation(jaxreg.fit(X, y, family, l1=0.05), X, y, family, 0.05) < 1e-8


@pytest.mark.parametrize("noise", [0.012, 0.05])
def test_small_shortcuts_keep_their_digits_on_nearly_equal_columns(noise):
    x, e, rest = np.random.default_rng(0).standard_normal((3, 200))
    X, y = np.column_stack([x, x + 0.015 * e]), e + noise * rest
    coef, (squares,), *_ = np.linalg.lstsq(np.column_stack([X, np.ones(200)]), y)
    lasso = jaxreg.fit(X, y, l1=1e-20)
    for model in (lasso, jaxreg.fit_many(X, y[None])[0], jaxreg.fit_path(X, y, l1=[1, 1e-20])[1]):
        np.testing.assert_allclose(model.coef, coef[:2], rtol=1e-10)
        assert model.cost == pytest.approx(squares / 400, rel=1e-11)
    assert "penalty" in lasso.summary().notes[0]


@pytest.mark.parametrize("shape", [(300, 4), (300, 100)], ids=str)
@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-10])
def test_a_loose_lasso_has_a_summary(shape, tol):
    model = jaxreg.fit(*problem("logistic", *shape), "logistic", l1=0.01, tol=tol)
    assert "penalty" in model.summary().notes[0]


def test_the_lasso_path_matches_scikit_learn():
    X, y = problem("linear", 300, 100)
    penalties, coef, _ = lasso_path(X, y, alphas=40, tol=1e-14, max_iter=10**5)
    np.testing.assert_allclose(jaxreg.fit_path(X, y, l1=penalties, intercept=False).coef, coef.T, atol=1e-9)


@pytest.mark.parametrize(
    "penalties",
    [{"l2": [0.1, 0, 10, 1e-4]}, {"l1": [0.01, 0, 0.1], "l2": 0.05}, {"l1": [0.1, 0.01], "l2": [0.2, 0.02]}, {"l2": 4}],
    ids=str,
)
@pytest.mark.parametrize("shape", [(300, 4), (20, 60)], ids=str)
def test_a_path_is_a_loop_over_fit_in_the_order_given(shape, penalties):
    X, y = problem("logistic", *shape)
    path = jaxreg.fit_path(X, y, "logistic", standardize=True, **penalties)
    for l1, l2, found in zip(path.l1, path.l2, path, strict=True):
        assert_same(found, jaxreg.fit(X, y, "logistic", l1=l1, l2=l2, standardize=True))
    assert all(np.all(getattr(path, name) == given) for name, given in penalties.items() if given != 4)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_an_automatic_grid_spans_columns_of_any_scale(penalty):
    X, y = problem("logistic")
    X = X * [1e-3, 1, 1, 1e3]
    path, free = jaxreg.fit_path(X, y, "logistic", **{penalty: 10}), jaxreg.fit(X, y, "logistic")
    assert np.abs(path.coef[0] / free.coef).max() < 0.01
    np.testing.assert_allclose(path.coef[-1], free.coef, rtol=0.03)


def test_a_slight_ridge_on_nearly_dependent_columns():
    X, y = problem("linear")
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    path = jaxreg.fit_path(X, y, l2=[1, 1e-8, 1e-18])
    for l2, found in zip(path.l2, path, strict=True):
        assert_same(found, jaxreg.fit(X, y, l2=l2), 1e-6)


def test_a_new_penalty_compiles_nothing(caplog):
    X, y = problem("logistic", 300, 12)

    def everything(penalty):
        jaxreg.fit(X, y, "logistic", l1=penalty)
        jaxreg.cross_validate(X, y, "logistic", l2=[penalty, penalty / 10])
        jaxreg.fit_path(X, y, "logistic", l1=penalty * np.geomspace(1, 0.1, 10))

    everything(0.1)
    with jax.log_compiles():
        everything(0.03)
    assert not caplog.records


@pytest.mark.parametrize("splitter", [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)], ids=type)
def test_cross_validation_matches_scikit_learn(splitter):
    X, y = problem("linear", 120, 30)
    peer = LassoCV(alphas=15, cv=splitter, tol=1e-13, max_iter=10**6).fit(X, y)
    found = jaxreg.cross_validate(X, y, l1=peer.alphas_, folds=splitter)
    np.testing.assert_allclose(2 * found.scores, peer.mse_path_.T, rtol=1e-7)
    np.testing.assert_allclose(found.stderr, peer.mse_path_.std(axis=1, ddof=1) / 2 / splitter.n_splits**0.5, rtol=1e-6)
    assert found.model.l1 == found.l1[found.best] == peer.alpha_
    np.testing.assert_allclose(found.model.coef, peer.coef_, atol=1e-9)
    within = found.mean <= found.mean[found.best] + found.stderr[found.best]
    assert found.model_one_se.l1 == found.l1[within].max() > found.model.l1


@pytest.mark.parametrize("score", ["loss", "error"])
def test_scores_are_those_of_fits_without_the_fold(score):
    (X, y), rng = problem("softmax"), np.random.default_rng(0)
    weights, offset, labels = rng.poisson(1, 300), rng.normal(size=(300, 3)), rng.choice(["a", "b", "c"], 300)
    options = {"weights": weights, "offset": offset, "standardize": True}
    found = jaxreg.cross_validate(X, y, "softmax", l1=[0.01, 0.1], folds=labels, score=score, **options)
    test = labels == "b"
    z = jaxreg.fit(
        X[~test], y[~test], "softmax", l1=0.01, weights=weights[~test], offset=offset[~test], standardize=True
    )
    z = z.predictor(X[test], offset[test])
    each = row_terms("softmax", z, y[test])[0] if score == "loss" else z.argmax(axis=1) != y[test]
    assert found.scores[1, 0] == pytest.approx(np.average(each, weights=weights[test]))


@pytest.mark.parametrize("penalty", [{"l1": [0.05, 0.001]}, {"l2": [0.1, 1e-9, 0]}], ids=str)
def test_nothing_is_learned_from_the_held_out_fold(penalty):
    (X, y), labels = problem("logistic"), np.arange(300) % 3
    X[:, 3] *= labels == 0  # only that fold could determine this coefficient
    changed = np.where(labels[:, None] == 0, 100 * X[::-1], X), np.where(labels == 0, 1 - y, y)
    first, second = (
        jaxreg.cross_validate(*each, "logistic", folds=labels, standardize=True, **penalty).paths[0]
        for each in ((X, y), changed)
    )
    np.testing.assert_allclose(first.coef, second.coef, atol=1e-12)
    assert not first.coef[:, 3].any()


def test_folds_are_seeded_shuffled_and_stratified():
    X, y = problem("logistic")[0], np.arange(300) >= 290
    first, again, other = (jaxreg.cross_validate(X, y, "logistic", l2=[1.0], seed=s).test_rows for s in (1, 1, 2))
    assert [(len(rows), y[rows].sum()) for rows in first] == [(60, 2)] * 5
    assert sorted(np.concatenate(first)) == list(range(300))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"l1": 0.1}, "needs a sequence"),
        ({"l1": [0.1, -1]}, r"l1\[1\] is -1"),
        ({"l1": [1, 2], "l2": [1, 2, 3]}, "pair up"),
        ({"l1": 10**9}, "the limit is"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 301}, "only 300 rows"),
        ({"folds": [([0, 1], [1, 2])]}, "trains and tests on row 1"),
        ({"folds": [([0, 1], [300])]}, "rows 0 to 299"),
        ({"folds": problem("logistic")[1]}, "without fold 0, no row has the class 0"),
        ({"score": "auc"}, "'loss' or 'error'"),
        ({"penalty_factors": np.zeros(4)}, "no grid suits"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jaxreg.cross_validate(*problem("logistic"), "logistic", **options)


def test_fits_that_stop_short_give_one_warning():
    with pytest.warns(jaxreg.ConvergenceWarning, match="2 of 3 fits on the path failed") as caught:
        path = jaxreg.fit_path(*problem("logistic"), "logistic", l1=[10, 0.01, 0.001], max_iter=1)
    assert (len(caught), path.converged.tolist()) == (1, [True, False, False])


def test_plots_show_the_results_and_labels_stay_text(tmp_path):
    X, y = problem("softmax")
    y = np.array([r"$\bad$", "_b", "c"])[y]
    found = jaxreg.cross_validate(X, y, "softmax", l1=[0, 0.1, 0.01], folds=2)
    np.testing.assert_array_equal(found.plot(tmp_path / "cv.png").axes[0].lines[0].get_ydata(), found.mean[[0, 2, 1]])
    assert len(found.paths[0].plot(tmp_path / "path.svg").axes[0].lines) == 12 + 1
    assert all(label in (tmp_path / "path.svg").read_text() for label in (r"$\bad$: x", "_b: x"))
    assert found.model.plot(tmp_path / "fit.png").axes[0].lines[0].get_ydata()[0] == np.ptp(found.model.history)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(meter, "DELAY", 0.0)
    monkeypatch.setattr("sys.stderr", stream := Stream())
    monkeypatch.setenv("TERM", "xterm")
    jaxreg.fit_path(*problem("logistic"), "logistic", l1=7)
    assert ("fit_path" in stream.getvalue() and "7/7" in stream.getvalue()) if terminal else not stream.getvalue()
