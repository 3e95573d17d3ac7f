"""Data frames, against statsmodels' formulas and against arrays encoded by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, people

import jaxreg
from jaxreg.tables import matrix

NAMES = ["age", "town[b]", "town[c]", "member"]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas], ids=["pandas", "polars", "arrow"]
)
def test_names_levels_and_missing_rows_as_in_a_formula(convert):
    frame = people()
    frame.loc[[3, 5], "age"], frame.loc[[5, 8], "town"], frame.loc[9, "spent"] = np.nan, None, np.nan
    model, wanted = jaxreg.fit(convert(frame), "spent"), smf.ols("spent ~ age + town + member", frame).fit()
    order = ["Intercept", "age", "town[T.b]", "town[T.c]", "member[T.True]"]
    assert model.summary().terms == ["Intercept", *NAMES]
    np.testing.assert_allclose(model.summary().stderr, wanted.bse[order], rtol=1e-9)
    assert model.missing == {"age": 2, "town": 2, "spent": 1}
    assert "4 rows are left out" in repr(model.summary())
    # By name, whatever the order, and NaN where a value is missing.
    found = model.predict(convert(frame[frame.columns[::-1]].assign(extra="x")))
    np.testing.assert_allclose(found, wanted.predict(frame), rtol=1e-9)


def test_the_reference_is_the_first_declared_level_that_occurs():
    frame = people()
    declared = frame.assign(town=pd.Categorical(frame["town"], ["z", "c", "a", "b"]))
    enum = pl.from_pandas(frame).cast({"town": pl.Enum(["z", "c", "a", "b"])})
    for each in (declared, enum):
        assert jaxreg.fit(each, "spent").names[1:3] == ["town[a]", "town[b]"]
    assert jaxreg.fit(pl.from_pandas(frame).cast({"town": pl.Categorical}), "spent").names == NAMES
    assert jaxreg.fit(frame.drop(columns="member"), "spent", intercept=False).names == ["age", "town[a]", *NAMES[1:3]]


def test_intervals_are_levels():
    frame = people()
    assert jaxreg.fit(frame.assign(age=pd.cut(frame["age"], [0, 50, 99])), "spent").names[0] == "age[(50, 99]]"


@given(st.integers(0, 10**6), st.booleans())
def test_the_matrix_is_that_of_get_dummies(seed, sparse):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": rng.choice(list("pqrstuvw"), 40), "x": rng.integers(-1, 2, 40), "b": rng.choice(list("ghijklmno"), 40)}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "is_thin", lambda *_: sparse)
        problem = jaxreg.fitting.problem.Problem.read(frame, rng.normal(size=40), "linear", None, None, True)
    wanted = pd.get_dummies(frame, drop_first=True)
    names = [name.replace("[", "_").rstrip("]") for name in problem.origin.encoding.terms]
    np.testing.assert_array_equal(problem.X.toarray() if sparse else problem.X, wanted[names].to_numpy(float))
    assert len(names) == wanted.shape[1]


def test_what_goes_by_rows_follows_those_that_are_kept():
    frame = people().assign(w=np.arange(300) % 3 + 1.0, shift=np.cos(np.arange(300)))
    frame.loc[[3, 5], "age"] = np.nan
    whole, groups = frame.dropna(), np.arange(300) % 7
    X, options = (
        pd.get_dummies(whole[["age", "town", "member"]], drop_first=True).to_numpy(float)[:, [0, 2, 3, 1]],
        {"weights_are": "sampling"},
    )
    found, wanted = (
        jaxreg.fit(frame, "spent", weights="w", offset="shift"),
        jaxreg.fit(X, whole["spent"], weights=whole["w"], offset=whole["shift"]),
    )
    np.testing.assert_allclose(
        found.summary(cluster=groups, **options).stderr, wanted.summary(cluster=groups[whole.index], **options).stderr
    )
    np.testing.assert_allclose(found.predict(whole), wanted.predict(X, whole["shift"]))

    frame = frame.drop(columns=["w", "shift"])
    pairs = [(np.flatnonzero(groups != k), np.flatnonzero(groups == k)) for k in range(7)]
    wanted = jaxreg.cross_validate(X, whole["spent"], l2=[1.0, 0.1], folds=groups[whole.index])
    for folds in (groups, pairs):
        found = jaxreg.cross_validate(frame, "spent", l2=[1.0, 0.1], folds=folds)
        np.testing.assert_allclose(found.scores, wanted.scores)
        assert found.test_rows[3][0] == 10
    assert_same(jaxreg.fit_many(frame.drop(columns="spent"), [frame["spent"]])[0], jaxreg.fit(X, whole["spent"]))


def test_a_folder_of_parquet_files(tmp_path):
    frame = people().sort_values("town", ascending=False)
    frame.loc[3, "age"] = np.nan
    pq.write_to_dataset(pa.Table.from_pandas(frame), tmp_path / "a[0]*", ["town"])
    (tmp_path / "a[0]*" / "_SUCCESS").touch()
    found = jaxreg.fit(jaxreg.parquet(tmp_path / "a[0]*", "spent", features=["age", "town", "member"]))
    assert_same(found, jaxreg.fit(frame, "spent"))
    assert (found.names, found.missing) == (NAMES, {"age": 1})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: frame.drop(columns="age"), 'no column "age"'),
        (lambda frame: frame.replace({"town": {"c": "d"}}), 'column "town" has the level "d" in row'),
        (lambda frame: frame.astype({"age": str}), 'column "age" holds .*string'),
    ],
)
def test_prediction_names_what_is_wrong(change, words):
    with pytest.raises((ValueError, TypeError), match=words):
        jaxreg.fit(people(), "spent").predict(change(people()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda frame: frame.assign(age=["old", *frame["age"].astype(str)[1:]]), 'looks like numbers apart from "old"'),
        (lambda frame: frame.assign(age=["old", *frame["age"][1:]]), "only numbers or only text"),
        (lambda frame: frame.assign(age=pd.Timestamp("2020-01-01")), 'column "age" holds timestamp'),
        (lambda frame: frame.assign(age=np.inf), 'column "age" is infinite in row 0'),
        (lambda frame: frame.assign(age=np.nan), 'every row has a missing value; most are in "age"'),
        (lambda frame: frame.rename(columns={"age": "member"}), 'several columns are called "member"'),
        (lambda frame: people(), 'X has y as its column "spent"'),
        (lambda frame: frame[::-1], "another order"),
    ],
)
def test_a_bad_frame_is_named(change, words):
    frame = people()
    with pytest.raises((ValueError, TypeError), match=words):
        jaxreg.fit(change(frame.drop(columns="spent")), frame["spent"])
