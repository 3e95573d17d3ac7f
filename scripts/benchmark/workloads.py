"""The problems that the benchmark times. Each is built from a seed, or from MNIST."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    family: str

    @property
    def l2(self) -> float:
        """scikit-learn's default, C = 1."""
        return 1 / len(self.y)


def synthetic(
    m: int,
    p: int,
    rho: float = 0.0,
    raw: bool = False,
    family: str = "logistic",
    classes: int = 2,
    seed: int = 0,
) -> Problem:
    """Normal columns whose neighbours are correlated `rho`; if `raw`, with scales 0.1 to 100 and means 0 to 20."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, m))
    for j in range(1, p):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    X = np.ascontiguousarray(X.T)
    y = _targets(X, family, classes, rng)
    if raw:
        X *= rng.permutation(np.geomspace(0.1, 100, p))
        X += rng.uniform(0, 20, p)
    return Problem(X, y, family)


def _targets(
    X: np.ndarray, family: str, classes: int, rng: np.random.Generator, shift: float = 0.0
) -> np.ndarray:
    z = X @ rng.standard_normal((X.shape[1], classes if family == "softmax" else 1))
    z = 2 * (z - z.mean(axis=0)) / z.std(axis=0) + shift
    if family == "softmax":
        return np.argmax(z + rng.gumbel(size=z.shape), axis=1)
    if family == "linear":
        return z[:, 0] + rng.standard_normal(len(X))
    return (rng.random(len(X)) < expit(z[:, 0])).astype(np.float64)


def by_class(build: Callable[[], Problem]) -> Problem:
    X, y, family = build()
    order = np.argsort(y, kind="stable")
    return Problem(X[order], y[order], family)


def business(m: int, measures: int, levels: tuple[int, ...], seed: int) -> Problem:
    """Log-normal measurements, indicators of categories with Zipf's frequencies, and about 10% positives."""
    rng = np.random.default_rng(seed)
    parts = [np.exp(rng.standard_normal((m, measures)) + 0.7 * rng.standard_normal((m, 1)))]
    for count in levels:
        chance = np.arange(1.0, count + 1) ** -1.5
        parts.append(rng.choice(count, m, p=chance / chance.sum())[:, None] == np.arange(count))
    X = np.hstack(parts)
    y = _targets(X / X.std(axis=0).clip(0.2), "logistic", 2, rng, shift=-3)
    X[:, :measures] *= np.geomspace(1, 1000, measures)
    return Problem(X, y, "logistic")


def mnist_folder() -> Path | None:
    return Path(os.environ["JAXREG_DATA"], "mnist") if "JAXREG_DATA" in os.environ else None


def mnist(task: str) -> Problem:
    from jaxreg.ufldl.mnist import read_folder

    digits = read_folder(mnist_folder())
    X, y = digits.train_images / 255, digits.train_labels.astype(np.int64)
    if task == "01":
        return Problem(X[y < 2], y[y < 2], "logistic")
    if task == "parity":
        return Problem(X, y % 2, "logistic")
    return Problem(X, y, "softmax")


WORKLOADS: dict[str, Callable[[], Problem]] = {
    "tall": partial(synthetic, 1_000_000, 50),
    "raw": partial(synthetic, 1_000_000, 50, 0.9, raw=True),
    "wide": partial(synthetic, 50_000, 1000, 0.9),
    "mnist-01": partial(mnist, "01"),
    "mnist-parity": partial(mnist, "parity"),
    "mnist-softmax": partial(mnist, "all"),
    "least-squares": partial(synthetic, 1_000_000, 50, 0.9, raw=True, family="linear"),
    "small": partial(synthetic, 500, 10),
}
