"""The problems that the benchmark times. Each is built from a seed, or from MNIST."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from jaxreg.ufldl.mnist import read_folder


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    family: str

    @property
    def shape(self) -> tuple[int, ...]:
        """The coefficients' shape."""
        return self.X.shape[-1:] + ((int(self.y.max()) + 1,) if self.family == "softmax" else ())

    @property
    def l2(self) -> float:
        """scikit-learn's default, C = 1."""
        return 1 / self.y.shape[-1]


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


def _targets(X: np.ndarray, family: str, classes: int, rng: np.random.Generator, shift: float = 0.0) -> np.ndarray:
    z = X @ rng.standard_normal((X.shape[1], classes if family == "softmax" else 1))
    z = 2 * (z - z.mean(axis=0)) / z.std(axis=0) + shift
    if family == "softmax":
        return np.argmax(z + rng.gumbel(size=z.shape), axis=1)
    if family == "poisson":
        return rng.poisson(np.exp(z[:, 0] / 3))
    if family == "linear":
        return z[:, 0] + rng.standard_normal(len(X))
    return (rng.random(len(z)) < expit(z[:, 0])).astype(np.float64)


def by_class(build: Callable[[], Problem]) -> Problem:
    X, y, family = build()
    order = np.argsort(y, kind="stable")
    return Problem(X[order], y[order], family)


def in_float32(build: Callable[[], Problem]) -> Problem:
    X, y, family = build()
    return Problem(X.astype(np.float32), y, family)


def from_libsvm(path: Path) -> Problem:
    from jaxreg.tables import libsvm

    ((X, y),) = libsvm.batches(path, "utf-8")
    return Problem(X[:, 1:], (y > 0).astype(float), "logistic")


def stacked(count: int, m: int, p: int) -> Problem:
    X, y, family = zip(*(synthetic(m, p, seed=seed) for seed in range(count)), strict=True)
    return Problem(np.stack(X), np.stack(y), family[0])


def few_signals(m: int, p: int, family: str, signals: int = 30) -> Problem:
    """Columns correlated 0.5, of which only a few bear on y."""
    X = synthetic(m, p, 0.5).X
    return Problem(X, _targets(X[:, :: p // signals], family, 2, np.random.default_rng(1)), family)


def business(m: int, measures: int, levels: tuple[int, ...], seed: int) -> Problem:
    """Log-normal measurements, indicators of categories with Zipf's frequencies, and about 10% positives."""
    rng = np.random.default_rng(seed)
    parts: list[np.ndarray] = [np.exp(rng.standard_normal((m, measures)) + 0.7 * rng.standard_normal((m, 1)))]
    for count in levels:
        chance = np.arange(1.0, count + 1) ** -1.5
        parts.append(rng.choice(count, m, p=chance / chance.sum())[:, None] == np.arange(count))
    X = np.hstack(parts)
    y = _targets(X / X.std(axis=0).clip(0.2), "logistic", 2, rng, shift=-3)
    X[:, :measures] *= np.geomspace(1, 1000, measures)
    return Problem(X, y, "logistic")


def words(m: int, p: int, per_row: int, seed: int = 0) -> Problem:
    """A sparse table of rows of unit length, whose columns have Zipf's frequencies, flattened for the commonest."""
    from scipy.sparse import csr_array

    rng, flat = np.random.default_rng(seed), 1000
    # Each row draws one column from each of `per_row` equally likely ranges, so none repeats.
    edges = (flat * (1 + p / flat) ** np.linspace(0, 1, per_row + 1) - flat).round().astype(np.int32)
    columns = rng.integers(edges[:-1], edges[1:], (m, per_row), np.int32)
    values = rng.uniform(0.5, 1.5, (m, per_row))
    values /= np.sqrt(np.vecdot(values, values))[:, None]
    X: Any = csr_array((values.ravel(), columns.ravel(), per_row * np.arange(m + 1, dtype=np.int32)), (m, p))
    return Problem(X, _targets(X, "logistic", 2, rng), "logistic")


def digits(folder: Path, task: str) -> Problem:
    data = read_folder(folder)
    X, y = data.train_images / 255, data.train_labels.astype(np.int64)
    if task == "01":
        return Problem(X[y < 2], y[y < 2], "logistic")
    return Problem(X, y % 2, "logistic") if task == "parity" else Problem(X, y, "softmax")


class Workload(NamedTuple):
    cells: int  # of X, so that one too large is never built
    build: Callable[[], Problem]
    contest: str = "fit"


def _synthetic(m: int, p: int, *args: Any, **options: Any) -> Workload:
    return Workload(m * p, partial(synthetic, m, p, *args, **options))


PUBLISHED = {
    "tall": _synthetic(1_000_000, 50),
    "raw": _synthetic(1_000_000, 50, 0.9, raw=True),
    "wide": _synthetic(50_000, 1000, 0.9),
    "least-squares": _synthetic(1_000_000, 50, 0.9, raw=True, family="linear"),
    "small": _synthetic(500, 10),
    "tall-sorted": Workload(56_000_000, partial(by_class, partial(synthetic, 700_000, 80, seed=1))),
    "raw-sorted": Workload(51_000_000, partial(by_class, partial(synthetic, 1_500_000, 34, 0.8, True, seed=2))),
    "wide-sorted": Workload(49_000_000, partial(by_class, partial(synthetic, 70_000, 700, 0.95, seed=3))),
    "categories": Workload(34_000_000, partial(business, 200_000, 20, (50, 100), seed=1)),
    "medium": _synthetic(20_000, 30, 0.5, raw=True, seed=4),
    "classes": _synthetic(100_000, 100, 0.7, family="softmax", classes=7, seed=5),
    "many-classes": _synthetic(20_000, 50, 0.5, family="softmax", classes=100, seed=6),
    "short": _synthetic(300, 30_000, 0.5, seed=7),
    "float32": Workload(40_000_000, partial(in_float32, partial(synthetic, 400_000, 100, 0.8, seed=8))),
    "poisson": _synthetic(600_000, 40, 0.7, raw=True, family="poisson", seed=9),
    "small-linear": _synthetic(800, 12, 0.5, family="linear", seed=10),
    "small-softmax": _synthetic(600, 8, 0.5, family="softmax", classes=4, seed=11),
    "small-poisson": _synthetic(1000, 6, 0.5, family="poisson", seed=12),
}
PUBLISHED |= {
    "summary-linear": PUBLISHED["least-squares"]._replace(contest="summary"),
    "summary-logistic": PUBLISHED["raw"]._replace(contest="summary"),
    "many": Workload(5_000_000, partial(stacked, 1000, 500, 10), "many"),
    "bootstrap": _synthetic(10_000, 20, 0.5)._replace(contest="bootstrap"),
    "cv": _synthetic(50_000, 200, 0.5)._replace(contest="cv"),
    "path-logistic": _synthetic(20_000, 500, 0.5)._replace(contest="path"),
    "path-linear": _synthetic(20_000, 500, 0.5, family="linear")._replace(contest="path"),
    "path-wide-logistic": Workload(25_000_000, partial(few_signals, 500, 50_000, "logistic"), "path"),
    "path-wide-linear": Workload(25_000_000, partial(few_signals, 500, 50_000, "linear"), "path"),
    "sparse": Workload(75_000_000, partial(words, 10**6, 10**6, 50), "sparse"),
}
LIBSVM_FILES = {"a9a": "a9a", "sms-spam": "sms_spam.libsvm"}
MNIST_TASKS = ("01", "parity", "softmax")
LADDER_COLUMNS = 100


def choose(names: list[str], mnist: Path | None, tables: Path | None = None) -> dict[str, Workload]:
    """Published workloads by name, or "all" of them."""
    known = dict(PUBLISHED)
    if mnist is not None:
        read_folder(mnist)  # so that a fault in it shows before any timing
        known |= {f"mnist-{task}": Workload(60_000 * 784, partial(digits, mnist, task)) for task in MNIST_TASKS}
    if tables is not None:
        known |= {
            name: Workload(10**6, partial(from_libsvm, tables / file), "sparse") for name, file in LIBSVM_FILES.items()
        }
    for name in set(names) - {"all", *known}:
        more = "" if mnist else f"; with MNIST's folder, also mnist-{', mnist-'.join(MNIST_TASKS)}"
        raise ValueError(f"no workload is called {name!r}; there are all, {', '.join(known)}{more}")
    return known if "all" in names else {name: known[name] for name in names}


def ladder_rows(quick: bool, on_cpu: bool) -> list[int]:
    """Sizes from well inside a cache to far outside it."""
    return [10**3, 10**4, 10**5, 4 * 10**5 if quick and on_cpu else 10**6] + [10**7] * (not quick and not on_cpu)


def ladder(rows: list[int]) -> dict[str, Workload]:
    return {f"{m:,} x {LADDER_COLUMNS}": _synthetic(m, LADDER_COLUMNS, 0.5) for m in rows}


def everyday(rows: list[int], quick: bool) -> dict[str, Workload]:
    """The fits of a plain run: the ladder of sizes, and a sample of other kinds."""
    return ladder(rows) | {
        name: PUBLISHED[name] for name in (() if quick else ("raw", "wide", "least-squares", "classes"))
    }
