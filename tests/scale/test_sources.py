"""Sources that misbehave, few passes, and checkpoints."""

import numpy as np
import pandas as pd
import pytest
from support import assert_same, excess, in_batches, problem, thinned

import jaxreg
from jaxreg.design import stream
from jaxreg.fitting import checkpoint


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(stream, "PART_BYTES", (2**19, 2**21))
    monkeypatch.setattr(stream, "SAMPLE_BYTES", 2**22)


class Counted:
    def __init__(self, X, y, change=lambda number, X, y: (X, y)):
        self.arrays, self.change, self.passes = (X, y), change, 0

    def __iter__(self):
        self.passes += 1
        return iter(in_batches(*self.change(self.passes, *self.arrays)))


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_few_passes_even_if_each_is_shuffled(family):
    X, y = thinned(family)
    source = Counted(X, y, lambda number, *arrays: [np.random.default_rng(number).permutation(a) for a in arrays])
    assert excess(jaxreg.fit(source, family=family), X, y) < 1e-9
    assert source.passes <= 6


def test_a_source_may_use_its_buffer_again():
    (X, y), buffer = thinned("linear"), np.empty((100, 40))

    def source():
        for first in range(0, len(y), 100):
            buffer[:] = X[first : first + 100]
            yield {"X": buffer, "y": y[first : first + 100]}

    assert excess(jaxreg.fit(source), X, y) < 1e-12


def one_cell_changed(X, y):
    X = X.copy()
    X[12_345, 7] += 1e-9
    return X, y


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda X, y: (X[:0], y[:0]), "30,000 rows on its first pass, but 0 on a later"),
        (lambda X, y: (X[1:], y[1:]), "but 29,999 on a later"),
        (lambda X, y: (np.vstack([X, X]), np.append(y, y)), "changed between passes"),
        (lambda X, y: (X, y[::-1]), "changed between passes"),
        (lambda X, y: (X[:, ::-1], y), "changed between passes"),
        (lambda X, y: (X[:, 1:], y), "changed between passes"),
        (one_cell_changed, "changed between passes"),
    ],
)
def test_a_source_that_changes_or_runs_dry(change, words):
    with pytest.raises(ValueError, match=words):
        jaxreg.fit(Counted(*thinned("linear"), lambda number, *arrays: arrays if number < 2 else change(*arrays)))


X, Y = problem("logistic")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (iter([(X, Y)]), "read only once"),
        ([], "no rows"),
        (X, "y is missing"),
        ([(X, Y), (X[:, 1:], Y)], "batch 1 has 3 columns, but the first has 4"),
        ([(X, Y), (X, Y, Y)], "batch 1 has 4 columns, weights"),
        ([(X, Y), (X, Y[1:])], r"in batch 1, y has shape \(299,\)"),
        ([(X, Y), (X, Y + 1)], "y has 3 classes"),
        ([(pd.DataFrame(X), Y), (pd.DataFrame(X).iloc[:, ::-1], Y)], 'batch 1 has 4 columns ."3", "2"'),
        ([(X, Y, 0 * Y)], "all zero"),
    ],
)
def test_a_bad_source_is_named(source, words):
    with pytest.raises((ValueError, TypeError), match=words):
        jaxreg.fit(source, family="logistic")


def test_an_interrupted_fit_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "PAUSE", 0)
    (X, y), options = thinned("logistic"), {"family": "logistic", "tol": 1e-16, "checkpoint": tmp_path / "fit"}
    whole = Counted(X, y)
    wanted = jaxreg.fit(whole, family="logistic", tol=1e-16)

    def interrupt(number, *arrays):
        if number == whole.passes:
            raise KeyboardInterrupt
        return arrays

    with pytest.raises(KeyboardInterrupt):
        jaxreg.fit(Counted(X, y, interrupt), **options)
    rest = Counted(X, y)
    assert_same(jaxreg.fit(rest, **options), wanted)
    assert rest.passes < whole.passes
    assert [each.name for each in tmp_path.iterdir()] == ["fit"]

    with pytest.raises(ValueError, match="checkpoint of other data"):
        jaxreg.fit(Counted(X, 1 - y), **options)
    (tmp_path / "fit").write_text("a thesis")
    with pytest.raises(ValueError, match="not a checkpoint"):
        jaxreg.fit(X, y, **options)
    assert (tmp_path / "fit").read_text() == "a thesis"


@pytest.mark.parametrize(
    "options", [{}, {"l1": 0.01, "penalty_factors": [0, 1, 1, 1]}, {"family": "logistic"}], ids=str
)
def test_a_finished_fit_leaves_its_answer_in_the_checkpoint(options, tmp_path):
    model = jaxreg.fit(X, Y, checkpoint=tmp_path / "fit", **options)
    with np.load(tmp_path / "fit") as saved:
        np.testing.assert_allclose(saved["coef"][0], model.coef)
    assert_same(jaxreg.fit(X, Y, checkpoint=tmp_path / "fit", **options), model)
