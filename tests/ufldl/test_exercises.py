import numpy as np
import pytest
import vectorisation
from support import data_path

from jaxreg.ufldl import embedded, exercises, mnist


def test_housing_is_the_least_squares_answer():
    table = embedded.housing()[np.random.default_rng(0).permutation(506)]
    A, price = np.column_stack([table[:, :-1], np.ones(506)]), table[:, -1]
    exact, result = np.linalg.lstsq(A[:400], price[:400])[0], exercises.housing()
    np.testing.assert_allclose([*result.model.coef, result.model.intercept], exact, rtol=1e-9)
    assert result.scores["test_rms"] == pytest.approx(np.sqrt(np.mean((A[400:] @ exact - price[400:]) ** 2)))


def test_the_embedded_table_is_the_tutorials():
    np.testing.assert_allclose(embedded.housing(), np.loadtxt(data_path("tables/housing.data")))


def test_scores_on_all_of_mnist():
    data = mnist.read_folder(data_path("mnist"))
    two, ten = exercises.digits(data), exercises.softmax(data)
    assert (two.model.status, ten.model.status) == ("separated", "converged")
    assert two.scores["train_accuracy"] == 1
    assert two.scores["test_accuracy"] >= 0.999
    assert ten.scores["test_accuracy"] == pytest.approx(0.926, abs=0.001)


def test_loop_numpy_vmap_and_jit_forms_agree(capsys, monkeypatch):
    monkeypatch.setattr(vectorisation, "warm_seconds", lambda call: 1.0)
    with vectorisation.jax.enable_x64(True):
        vectorisation.main(rows=50)
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if " ms " in line]
    assert len(rows) == 8
    assert max(float(row[-1]) for row in rows) < 1e-12
