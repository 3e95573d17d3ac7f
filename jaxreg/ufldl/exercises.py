"""The tutorial's three exercises."""

import time
from typing import Any, NamedTuple

import numpy as np

from jaxreg.fitting.fit import fit
from jaxreg.fitting.result import Fit
from jaxreg.ufldl import embedded
from jaxreg.ufldl.mnist import Digits

TRAINING_HOUSES = 400
PIXEL_FLOOR = 0.1  # the tutorial adds this to each deviation, since some pixels never vary
SOFTMAX_L2 = 1e-4


class Result(NamedTuple):
    model: Fit
    seconds: float  # of the fit, compilation included
    scores: dict[str, float]
    train_rows: int
    actual: np.ndarray  # the test rows' targets
    predicted: np.ndarray


def housing(solver: Any = "auto", seed: int = 0) -> Result:
    """Linear regression of price on the unscaled measurements."""
    table = embedded.housing()
    train, test = np.split(table[np.random.default_rng(seed).permutation(len(table))], [TRAINING_HOUSES])
    return _run("linear", (train[:, :-1], train[:, -1]), (test[:, :-1], test[:, -1]), solver=solver)


def digits(data: Digits, solver: Any = "auto") -> Result:
    """Logistic regression of 0 against 1, on standardised pixels and with no penalty."""
    train, test = data.train_labels < 2, data.test_labels < 2
    if not (train.any() and test.any()):
        raise ValueError("the digits exercise needs images of 0 and 1 in both the training and the test set")
    pixels = data.train_images[train] / 255
    mean, spread = pixels.mean(axis=0), pixels.std(axis=0) + PIXEL_FLOOR
    return _run(
        "logistic",
        ((pixels - mean) / spread, data.train_labels[train]),
        ((data.test_images[test] / 255 - mean) / spread, data.test_labels[test]),
        solver=solver,
    )


def softmax(data: Digits, solver: Any = "auto") -> Result:
    """Softmax regression of all ten digits."""
    train, test = (data.train_images / 255, data.train_labels), (data.test_images / 255, data.test_labels)
    return _run("softmax", train, test, l2=SOFTMAX_L2, solver=solver)


def _run(family: str, train: tuple, test: tuple, **options: Any) -> Result:
    start = time.perf_counter()
    model = fit(train[0], train[1], family, **options)
    seconds, scores = time.perf_counter() - start, {}
    for name, (X, y) in {"train": train, "test": test}.items():
        if family == "linear":
            scores[f"{name}_rms"] = float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
        else:
            scores[f"{name}_accuracy"] = float(np.mean(model.predict(X) == y))
    return Result(model, seconds, scores, len(train[1]), test[1], model.predict(test[0]))
