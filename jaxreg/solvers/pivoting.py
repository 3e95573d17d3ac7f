"""Many small quadratics with L1 penalties at once, by changing every wrong sign together (block pivoting).

A few rounds nearly always do, but it can cycle, so `lasso.minimise` stands behind it.
"""

import numpy as np
from jaxtyping import Bool, Float

from jaxreg.solvers.lasso import SLACK

MAX_ENTRIES = 40  # beyond these, updating one factor is quicker than solving afresh in each round
ROUNDS = 20


def minimise(
    hessians: Float[np.ndarray, "k n n"],
    right: Float[np.ndarray, " n"],
    lassos: Float[np.ndarray, "k n"],
    guess: Float[np.ndarray, "... n"],
) -> tuple[Float[np.ndarray, "k n"], Bool[np.ndarray, " k"]]:
    """The least points of `xᵀHx / 2 - right · x + lasso · |x|`, from the signs of a `guess`, and which were found.

    The Hessians must be positive definite.
    """
    exempt, identity, bound = lassos == 0, np.eye(len(right)), lassos * (1 + SLACK)
    x = pull = np.sign(guess) * lassos
    for _ in range(ROUNDS):
        free = (pull != 0) | exempt
        faces = np.where(free[:, :, None] & free[:, None], hessians, identity)
        x = np.linalg.solve(faces, ((right - pull) * free)[..., None])[..., 0]
        push, before = right - np.matvec(hessians, x), pull
        pull = np.where(free, pull * (pull * x > 0), np.copysign(lassos, push) * (np.abs(push) > bound))
        if (same := pull == before).all():
            break
    return x + 0.0, same.all(axis=1)  # pyright: ignore[reportPossiblyUnboundVariable]
