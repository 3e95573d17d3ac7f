"""The L1 paths of adelie and skglm, which need older Pythons or NumPys than jaxreg does.

Another interpreter runs this file, so it imports nothing of jaxreg's. It answers pickled requests on a pipe.
"""

import pickle
import sys
from typing import Any

import numpy as np


def adelie(X: Any, y: Any, family: str, grid: Any, tol: float, threads: int) -> tuple:
    import adelie  # pyright: ignore[reportMissingImports]

    glm = (adelie.glm.gaussian if family == "linear" else adelie.glm.binomial)(y)
    options = {"tol": tol, "irls_tol": tol, "early_exit": False, "progress_bar": False, "n_threads": threads}
    found = adelie.grpnet(np.asfortranarray(X), glm, lmda_path=grid, **options)
    return found.betas.toarray(), found.intercepts


def skglm(X: Any, y: Any, family: str, grid: Any, tol: float, threads: int) -> tuple:
    from skglm import datafits, penalties, solvers  # pyright: ignore[reportMissingImports]

    X, found, w = np.asfortranarray(X), [], np.zeros(X.shape[1] + 1)
    if family == "linear":
        coefs = solvers.AndersonCD(tol=tol).path(X, y, datafits.Quadratic(), penalties.L1(grid[0]), grid)[1]
        return coefs[:-1].T, coefs[-1]
    solver, z = solvers.ProxNewton(tol=tol, max_iter=100), np.zeros(len(y))
    for l1 in grid:
        w = solver.solve(X, 2 * y - 1, datafits.Logistic(), penalties.L1(l1), w, z)[0]
        found.append(w.copy())
    return np.array(found)[:, :-1], np.array(found)[:, -1]


def serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    X, y, family = pickle.load(sys.stdin.buffer)
    while sys.stdin.buffer.peek(1):  # pyright: ignore[reportAttributeAccessIssue]
        name, grid, tol, threads = pickle.load(sys.stdin.buffer)
        warming = tol == np.inf  # skglm compiles
        try:
            coef, b = {"adelie": adelie, "skglm": skglm}[name](
                X, y, family, grid[: 10 if warming else None], min(tol, 0.01) / (1e4 if warming else 1), threads
            )
            used = np.flatnonzero(coef.any(axis=0))
            reply = used, coef[:, used], np.array(b)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"
        pickle.dump(reply, replies, protocol=4)
        replies.flush()


if __name__ == "__main__":
    serve()
