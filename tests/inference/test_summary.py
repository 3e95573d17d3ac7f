"""`summary` against statsmodels, R's published output and the textbook's formulas."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag, fractional_matrix_power
from support import FAMILIES, data_path, problem, row_terms

import jaxreg

GAMMA = sm.families.Gamma(sm.families.links.Log())
PEERS = {
    "linear": sm.OLS,
    "logistic": sm.Logit,
    "probit": sm.Probit,
    "softmax": sm.MNLogit,
    "poisson": sm.Poisson,
    "gamma": lambda y, A: sm.GLM(y, A, GAMMA),
    "binomial": lambda y, A: sm.GLM(y, A, sm.families.Binomial()),
}


def converged(peer, **options):
    if isinstance(peer, sm.regression.linear_model.RegressionModel):
        return peer.fit(**options)
    return peer.fit(method="newton", tol=1e-13, maxiter=200, disp=False, **options)


def agree(table, peer):
    for found, wanted in [(table.estimate, peer.params), (table.stderr, peer.bse), (table.log_likelihood, peer.llf)]:
        np.testing.assert_allclose(found, np.ravel(wanted, "F"), rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("linear", "longley"),
        ("logistic", "fair"),
        ("probit", "spector"),
        ("softmax", "anes96"),
        ("poisson", "randhie"),
        ("gamma", "scotland"),
        ("binomial", "star98"),
    ],
)
def test_agrees_with_statsmodels_on_its_data(family, name):
    data = getattr(sm.datasets, name).load_pandas()
    X, y = data.exog.to_numpy(float), (data.endog > 0 if name == "fair" else data.endog).to_numpy(float)
    peer, trials = converged(PEERS[family](y, sm.add_constant(X))), y.sum(axis=1) if y.ndim == 2 else None
    table = jaxreg.fit(X, y if trials is None else y[:, 0] / trials, family, weights=trials).summary()
    agree(table, peer)
    assert table.aic == pytest.approx(peer.aic, rel=1e-7)
    if family in ("gamma", "binomial"):
        assert (table.deviance, table.null_deviance) == pytest.approx((peer.deviance, peer.null_deviance))
        return
    np.testing.assert_allclose(table.pvalue, peer.pvalues.ravel("F"), rtol=1e-5, atol=1e-200)
    assert table.bic == pytest.approx(peer.bic, rel=1e-7)
    if family != "poisson":
        assert table.r2 == pytest.approx(peer.rsquared if family == "linear" else peer.prsquared, rel=1e-5)


@pytest.mark.parametrize("name", ["admissions_logit", "saheart_logit", "titanic_logit"])
def test_agrees_with_r(name):
    wanted = json.loads(data_path("published.json").read_text())[name]
    frame = pd.read_csv(data_path("tables") / wanted["file"], skipinitialspace=True)
    frame = pd.get_dummies(frame, columns=list({"rank", "famhist", "Pclass", "Sex"} & set(frame)), prefix_sep="")
    frame = frame.dropna(subset=wanted["terms"][1:])
    table = jaxreg.fit(frame[wanted["terms"][1:]].to_numpy(float), frame[wanted["y"]].to_numpy(), "logistic").summary()
    np.testing.assert_allclose(table.estimate, wanted["params"], atol=6e-7)
    np.testing.assert_allclose(table.stderr, wanted["bse"], atol=4e-5)
    for figure in ("deviance", "null_deviance", "aic"):
        assert getattr(table, figure) == pytest.approx(wanted[figure], abs=0.005)


@pytest.mark.parametrize("cov", ["hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize("family", ["linear", "gamma", "softmax"])
def test_sandwiches_follow_the_textbook(family, cov):
    X, y = problem(family)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model, A, first = jaxreg.fit(X, y, family, weights=weights), sm.add_constant(X), int(family == "softmax")
    _, slopes, curvatures = row_terms(family, model.predictor(X).reshape(len(y), -1), y)
    slopes, curvatures = weights[:, None] * slopes[:, first:], weights[:, None, None] * curvatures[:, first:, first:]
    rows = [block_diag(*[a] * slopes.shape[1]) for a in A]
    bread = np.linalg.inv(sum(x.T @ h @ x for x, h in zip(rows, curvatures, strict=True)))
    power = {"hc2": -0.5, "hc3": -1}.get(cov, 0)
    scores = np.array(
        [
            x.T @ fractional_matrix_power(np.eye(len(h)) - h @ x @ bread @ x.T, power).real @ s
            for x, h, s in zip(rows, curvatures, slopes, strict=True)
        ]
    )
    wanted = bread @ scores.T @ scores @ bread * (len(y) / (len(y) - len(bread)) if cov == "hc1" else 1)
    np.testing.assert_allclose(model.summary(cov, weights_are="precision").covariance, wanted, rtol=1e-7)


@pytest.mark.parametrize(("family", "shape"), [("linear", (300, 4)), ("logistic", (30_000, 40)), ("poisson", (300, 4))])
def test_clusters_agree_with_statsmodels(family, shape):
    X, y = problem(family, *shape)
    groups = np.random.default_rng(0).integers(60, size=len(y))
    peer = converged(PEERS[family](y, sm.add_constant(X)), cov_type="cluster", cov_kwds={"groups": groups})
    table = jaxreg.fit(X, y, family, tol=1e-22).summary(cluster=groups.astype(str))
    agree(table, peer)
    assert (table.clusters, table.df) == (60, 59 if family == "linear" else np.inf)


@pytest.mark.parametrize("family", [*FAMILIES, "poisson"])
@given(seed=st.integers(0, 1000))
def test_order_units_and_repeats_do_not_change_the_model(family, seed):
    X, y = problem(family, seed=seed)
    rng = np.random.default_rng(seed)
    counts, columns, units = rng.integers(1, 3, len(y)), rng.permutation(4), 10 ** rng.uniform(-6, 6, 4)
    counts[::3], groups = 0, rng.integers(20, size=len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted = jaxreg.fit(X, y, family, weights=counts)
    repeated = jaxreg.fit(X[rows][:, columns] * units, y[rows], family)
    cov, clustered = [("classical", False), ("hc3", False), ("hc1", True)][seed % 3 * (family in FAMILIES)]
    one = weighted.summary(cov, groups if clustered else None, weights_are="frequency")
    other = repeated.summary(cov, groups[rows] if clustered else None)
    for name in ("estimate", "stderr"):
        found = getattr(other, name).reshape(-1, 5) * np.append(1, units)
        np.testing.assert_allclose(found, getattr(one, name).reshape(-1, 5)[:, np.append(0, columns + 1)], atol=1e-9)
    assert (one.n, one.bic, one.r2) == pytest.approx((other.n, other.bic, other.r2))


def test_what_the_weights_mean():
    X, y = problem("linear")
    weights = np.random.default_rng(0).uniform(0.5, 20, len(y))
    model, peer = jaxreg.fit(X, y, weights=weights), sm.WLS(y, sm.add_constant(X), weights).fit()
    with pytest.raises(ValueError, match="weights_are"):
        model.summary()
    agree(model.summary(weights_are="precision"), peer)
    survey = model.summary(weights_are="sampling")
    np.testing.assert_allclose(survey.stderr, peer.HC0_se)
    assert np.isnan(survey.aic)
    assert survey.r2 == pytest.approx(peer.rsquared)


@pytest.mark.parametrize("shape", [(300, 4), (600_000, 1)], ids=str)
def test_the_null_model_keeps_the_offset(shape):
    X, y = problem("poisson", *shape)
    exposure = np.random.default_rng(0).uniform(0.1, 3, len(y))
    table = jaxreg.fit(X, y, "poisson", offset=np.log(exposure)).summary()
    assert table.null_deviance == pytest.approx(sm.families.Poisson().deviance(y, exposure * y.sum() / exposure.sum()))


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_tests_and_intervals_agree_with_statsmodels(family):
    X, y = problem(family, strength=0.3)
    model, A, linear = jaxreg.fit(X, y, family), sm.add_constant(X), family == "linear"
    table, peer, smaller = model.summary(), converged(PEERS[family](y, A)), converged(PEERS[family](y, A[:, :3]))
    np.testing.assert_allclose(np.transpose(table.interval(0.9)[1:]), peer.conf_int(0.1))
    assert table.wald(["x2", "x3"]).pvalue == pytest.approx(peer.wald_test(np.eye(5)[3:], scalar=True).pvalue)
    assert table.wald([0, 1, -1, 0, 0], 0.1).pvalue == pytest.approx(peer.t_test("x1 - x2 = 0.1").pvalue)
    ratio = peer.compare_f_test(smaller)[1] if linear else stats.chi2.sf(2 * (peer.llf - smaller.llf), 2)
    assert table.likelihood_ratio(jaxreg.fit(X[:, :2], y, family).summary()).pvalue == pytest.approx(ratio)
    np.testing.assert_allclose(np.transpose(model.predict_interval(X)[1:]), peer.get_prediction(A).conf_int())
    if linear:
        found = model.predict_interval(X, kind="observation")
        np.testing.assert_allclose(np.transpose(found[1:]), peer.get_prediction(A).conf_int(obs=True))
    else:
        np.testing.assert_allclose(table.odds_ratios().upper, np.exp(peer.conf_int()[:, 1]))
        bounds = jaxreg.fit(X, y, "softmax").predict_interval(X)
        np.testing.assert_allclose(bounds.lower[:, 1], peer.get_prediction(A).conf_int()[:, 0])


def test_a_users_loss_gets_sandwich_errors():
    X, y = problem("linear")
    model = jaxreg.fit(X, y, jaxreg.Family(loss=lambda z, y: 7 * (z - y) ** 2))
    np.testing.assert_allclose(model.summary().stderr, sm.OLS(y, sm.add_constant(X)).fit().HC0_se)
    assert np.isnan(model.summary().aic)
    with pytest.raises(ValueError, match="needs a likelihood"):
        model.summary("classical")


def test_a_penalised_fit_gets_no_p_values():
    table = jaxreg.fit(*problem("logistic"), "logistic", l2=0.1).summary()
    assert np.isnan([*table.pvalue, *table.stderr, table.aic]).all()
    assert "penalty" in str(table)
    with pytest.raises(ValueError, match="penalty"):
        table.wald("x0")


@pytest.mark.parametrize("shape", [(300, 4), (30_000, 40)], ids=str)
@pytest.mark.parametrize("change", ["cell", "column", "y"])
def test_data_that_changed_after_the_fit_is_refused(shape, change):
    X, y = problem("linear", *shape)
    model = jaxreg.fit(X, y)
    part = {"cell": X[7:8, 1], "column": X[:, 2], "y": y[11:12]}[change]
    before = part.copy()
    part += 0.01
    with pytest.raises(ValueError, match="changed after the fit"):
        model.summary()
    part[:] = before
    np.testing.assert_allclose(model.summary().stderr, jaxreg.fit(X, y).summary().stderr)


def test_a_pickle_predicts_but_holds_no_rows():
    X, y = problem("logistic", 30_000, 40)
    model = jaxreg.fit(X, y, "logistic")
    stored = pickle.dumps(model)
    assert len(stored) < 10_000
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))


def test_labels_stay_text_in_every_form():
    X, y = problem("softmax")
    table = jaxreg.fit(X, np.array(["!", "<b>", "\x1b[2J"])[y], "softmax").summary()
    assert "\x1b" not in str(table)
    assert "<b>" not in table._repr_html_()
    assert "&lt;b&gt;: x3" in table._repr_html_()
    assert table.to_frame().loc["<b>: x3", "pvalue"] == table.pvalue[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "robust"}, "cov is 'robust'"),
        ({"cov": "hc3"}, "alone determines"),
        ({"weights_are": "counts"}, "weights_are is 'counts'"),
        ({"cluster": np.zeros(300)}, "two clusters"),
        ({"cluster": np.arange(300) % 9, "cov": "classical"}, "cluster goes with"),
        ({"cluster": np.zeros(3)}, "cluster has shape"),
        ({"cluster": np.full(300, np.nan)}, r"cluster\[0\] is NaN"),
    ],
)
def test_bad_options_are_named(options, message):
    X, y = problem("linear")
    X[:, 0] = np.arange(len(y)) == 0
    with pytest.raises(ValueError, match=message):
        jaxreg.fit(X, y).summary(**options)
