"""Fits beyond one array in memory.

    python scripts/scale.py disk FOLDER [GIGABYTES [COLUMNS]]    a file there, beside scikit-learn's SGD
    python scripts/scale.py growth FOLDER                        ten times the rows, on each kind of storage
    python scripts/scale.py sparse                               a million rows and columns, beside scikit-learn

The files are written to FOLDER, and deleted at the end.
"""

import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

import jaxreg
from jaxreg.bench import reference
from jaxreg.bench.peers import SPARSE
from jaxreg.bench.timing import timed, warm_seconds, with_peak_bytes
from jaxreg.bench.workloads import Problem, words
from jaxreg.design import stream

BATCH_CELLS = 2**22
SPARSE_TOLERANCES = (3e-7, 1e-5, 1e-8)
SGD_GAP, SGD_EPOCHS = 1e-4, 2
SGD = {
    "default": {},
    "averaged": {"average": True, "learning_rate": "constant", "eta0": 1e-3},
    "decaying": {"learning_rate": "invscaling", "eta0": 0.1},
}


def write(folder: Path, m: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns that are all correlated 0.2."""
    rng, y = np.random.default_rng(0), np.empty(m, np.int8)
    coef, size = 2 * rng.standard_normal(p) / p**0.5, BATCH_CELLS // p
    with open(folder / f"{m}.bin", "wb") as file:
        for first in range(0, m, size):
            X = rng.standard_normal((min(size, m - first), p), np.float32).astype(float)
            X += 0.5 * rng.standard_normal((len(X), 1))
            y[first : first + size] = rng.random(len(X)) < expit(X @ coef)
            X.tofile(file)
        file.flush()
        os.fsync(file.fileno())  # or the writing would go on while the first fit is timed
    return np.memmap(file.name, float, "r", shape=(m, p)), y


class Reader:
    """Batches by plain reads of the file, with a count of the passes."""

    def __init__(self, X: np.memmap, y: np.ndarray) -> None:
        self.path, self.y, self.columns, self.passes = X.filename, y, X.shape[1], 0

    def __iter__(self):  # noqa: ANN204
        self.passes, buffer = self.passes + 1, np.empty((BATCH_CELLS // self.columns, self.columns))
        with open(self.path, "rb", buffering=0) as file:
            for first in range(0, len(self.y), len(buffer)):
                y = self.y[first : first + len(buffer)]
                file.readinto(buffer[: len(y)])
                yield buffer[: len(y)], y


def disk(folder: Path, gigabytes: float = 8, columns: float = 100) -> None:
    from sklearn.linear_model import SGDClassifier

    X, y = write(folder, int(gigabytes * 1e9 / 8 / columns), int(columns))
    reader, l2 = Reader(X, y), 1 / len(y)

    def cost(coef: np.ndarray, intercept: float) -> float:
        parts = (len(y) * reference.cost(Problem(X, y, "logistic"), coef, intercept, l2) for X, y in Reader(X, y))
        return sum(parts) / len(y)

    for name, data in (*[("memory map", (X, y))] * 3, ("batches", (reader,))):
        (model, seconds), rise = with_peak_bytes(lambda: timed(lambda: jaxreg.fit(*data, family="logistic", l2=l2)))  # noqa: B023
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
        print(f"jaxreg, {name}: {seconds:.1f} s, memory rose {rise / 1e9:.2f} GB (process peak {peak:.2f} GB)")
    best = jaxreg.fit(X, y, "logistic", l2=l2, tol=1e-16)
    least = cost(best.coef, best.intercept)
    print(f"{reader.passes} passes, gap {cost(model.coef, model.intercept) / least - 1:.0e}")

    for name, options in SGD.items():
        peer, total = SGDClassifier("log_loss", alpha=l2, shuffle=False, **options), 0.0
        for epoch in range(1, SGD_EPOCHS + 1):
            total += timed(lambda: [peer.partial_fit(*each, classes=[0, 1]) for each in reader])[1]  # noqa: B023
            gap = cost(peer.coef_[0], peer.intercept_[0]) / least - 1
            print(f"SGD, {name}: {total:.1f} s to the end of epoch {epoch}, gap {gap:.0e}")
            if gap <= SGD_GAP:
                break


def sparse() -> None:
    """One call each. `benchmark.py sparse` also searches for each peer's loosest tolerance, which takes far longer."""
    problem = words(10**6, 10**6, 50)
    for _ in range(2):
        (model, seconds), rise = with_peak_bytes(lambda: timed(lambda: jaxreg.fit(*problem, l2=problem.l2)))
        print(f"jaxreg: {seconds:.1f} s, memory rose {rise / 1e9:.2f} GB")
    own = reference.cost(problem, model.coef, model.intercept, problem.l2)
    for peer, tol in zip(SPARSE, SPARSE_TOLERANCES, strict=True):
        answer, seconds = timed(partial(peer.fit, problem, tol))
        print(
            f"{peer.name}, tol {tol}: {seconds:.1f} s, gap {reference.cost(problem, *answer, problem.l2) / own - 1:.0e}"
        )


def growth(folder: Path) -> None:
    stream.LARGE_FILE, times = 0, {}
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
    for m in (800_000, 8_000_000):
        X, y = write(folder, m, 50)
        with pq.ParquetWriter(folder / "table.parquet", pa.schema([(str(j), "double") for j in range(51)])) as file:
            for part, targets in Reader(X, y):
                file.write(pa.table([*part.T, targets.astype(float)], schema=file.schema))
        with jax.enable_x64(True):
            kinds = {
                "dense": lambda: (np.array(X), y),  # noqa: B023
                "sparse": lambda: words(m, 100_000, 10)[:2],  # noqa: B023
                "memory map": lambda: (X, y),  # noqa: B023
                "batches": lambda: (Reader(X, y),),  # noqa: B023
                "Parquet": lambda: (jaxreg.parquet(folder / "table.parquet", "50"),),
                "4 devices": lambda: (jax.device_put(X, rows), y),  # noqa: B023
            }
            for name, make in kinds.items():
                data = make()
                times.setdefault(name, []).append(warm_seconds(lambda: jaxreg.fit(*data, family="logistic", l2=1e-6)))  # noqa: B023
    for name, (few, many) in times.items():
        print(f"{name}: {few:.2f} s, then {many:.2f} s: {many / few:.1f} times")


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    if sys.argv[1:] == ["sparse"]:
        sys.exit(sparse())
    if len(sys.argv) < 3 or sys.argv[1] not in ("disk", "growth"):
        sys.exit(__doc__)
    jax.config.update("jax_num_cpu_devices", 4 if sys.argv[1] == "growth" else 1)
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as scratch:
        {"disk": disk, "growth": growth}[sys.argv[1]](Path(scratch), *map(float, sys.argv[3:]))
