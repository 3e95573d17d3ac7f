"""The few operations that differ between NumPy and JAX, so that a step is written once for both.

Inside `jit` a step is traced. In a Python loop it runs on NumPy arrays, where it needs no compilation.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxreg.products import contract

FEW = 32  # rows of a constant that is quicker to compile than the kernel that would make it
LONG = 2**12  # entries, from which BLAS saves more than its call costs

type Vector = Any  # a JAX array or a NumPy one, always the same kind within a step


def namespace(array: Any) -> Any:
    return jnp if isinstance(array, jax.Array) else np


def inner(left: Any, right: Any) -> Any:
    """The sum of the entrywise product."""
    return jnp.sum(left * right) if isinstance(left, jax.Array) else np.vdot(left, right)


def add_multiple(vector: Any, factor: Any, other: Any) -> Any:
    """`vector + factor * other`. A NumPy `vector` may be overwritten."""
    if isinstance(vector, np.ndarray) and vector.size > LONG and vector.dtype == other.dtype == np.float64:
        from scipy.linalg.blas import daxpy  # pyright: ignore[reportAttributeAccessIssue]

        return daxpy(other.ravel(), vector.ravel(), a=factor).reshape(vector.shape)
    return vector + factor * other


def matmul(left: Any, right: Any) -> Any:
    return contract("...ij,...jk->...ik", left, right) if jnp in map(namespace, (left, right)) else left @ right


def choose[T](condition: Any, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
    """One of two pytrees. Traced, both are computed, and the first takes the second's dtypes."""
    if isinstance(condition, jax.Array):
        return jax.tree.map(lambda a, b: jnp.where(condition, a, b).astype(b.dtype), if_true(), if_false())
    return if_true() if condition else if_false()


def repeat[T](condition: Callable[[T], Any], body: Callable[[T], T], state: T) -> T:
    if isinstance(jax.tree.leaves(state)[0], jax.Array):
        return jax.lax.while_loop(condition, body, state)
    while condition(state):
        state = body(state)
    return state


def inverse_root(matrix: Any) -> Any:
    """L⁻¹, where LLᵀ is the Cholesky factorisation; NaN if there is none. A NumPy `matrix` is overwritten."""
    if isinstance(matrix, jax.Array):
        lower = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
        identity = (np if len(matrix) <= FEW else jnp).eye(len(matrix), dtype=matrix.dtype)
        return jax.lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
    from scipy.linalg import get_lapack_funcs

    potrf, trtri = get_lapack_funcs(("potrf", "trtri"), (matrix,))  # pyright: ignore[reportGeneralTypeIssues]
    lower, failed = potrf(matrix.T, lower=True, overwrite_a=True)
    return np.full_like(matrix, np.nan) if failed else trtri(lower, lower=True, overwrite_c=True)[0]
