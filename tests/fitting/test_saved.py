"""Saved models."""

import json
import zipfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import people, problem

import jaxreg

VERSION_1 = Path(__file__).with_name("version-1.jaxreg")


@pytest.mark.parametrize("family", ["linear", "logistic", "softmax"])
def test_predicts_the_same_bits_and_keeps_its_summaries(family, tmp_path):
    X, y = problem(family)
    model = jaxreg.fit(X, y if family == "linear" else np.array(["é", "b", "c"], object)[y], family)
    tables = model.summary(), model.summary("hc1")
    model.save(tmp_path / "model")
    loaded = jaxreg.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    np.testing.assert_array_equal(loaded.predictor(X), model.predictor(X))
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert (repr(loaded), repr(loaded.summary()), repr(loaded.summary("hc1"))) == tuple(map(repr, (model, *tables)))
    assert X[17].tobytes() not in (tmp_path / "model").read_bytes()
    with pytest.raises(ValueError, match="no training data"):
        loaded.summary("hc3")


def test_version_1_opens():
    loaded, model = jaxreg.load(VERSION_1), jaxreg.fit(people(), "town", "softmax")
    np.testing.assert_allclose(loaded.predict_proba(people()), model.predict_proba(people()), rtol=1e-7)
    np.testing.assert_allclose(loaded.summary().stderr, model.summary().stderr, rtol=1e-7)
    assert loaded.summary().terms == model.summary().terms


def test_a_family_with_a_mean_of_its_own_must_be_given_again(tmp_path):
    X, y = problem("poisson")
    family = jaxreg.Family(lambda z, y: jnp.exp(z) - y * z, mean=jnp.exp)
    (model := jaxreg.fit(X, y, family)).save(tmp_path / "model")
    with pytest.raises(ValueError, match="pass it as family="):
        jaxreg.load(tmp_path / "model")
    np.testing.assert_array_equal(jaxreg.load(tmp_path / "model", family).predict(X), model.predict(X))


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_an_error_or_harmless(tmp_path_factory, place, cut):
    data, path = bytearray(VERSION_1.read_bytes()), tmp_path_factory.mktemp("t") / "model"
    data[int(place * len(data))] ^= 0x55
    path.write_bytes(data[: int(place * len(data))] if cut else data)
    try:
        loaded = jaxreg.load(path)
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        assert repr(loaded.summary()) == repr(jaxreg.load(VERSION_1).summary())


def test_a_newer_file_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "jaxreg model", "version": 2}))
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        jaxreg.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(np, "save", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jaxreg.load(VERSION_1).save(tmp_path / "model")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
