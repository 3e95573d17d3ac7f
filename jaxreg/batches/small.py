"""Small problems by the thousand: whole Newton loops in one compiled call, a chunk of problems at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxreg.batches.fits import Fits
from jaxreg.buffers import aligned
from jaxreg.checks import is_sparse
from jaxreg.compiling import compiled
from jaxreg.design.build import is_accelerator
from jaxreg.design.dense import power_of_two
from jaxreg.design.workers import default_device, in_rounds
from jaxreg.fitting.exact import is_small_shape
from jaxreg.fitting.penalty import Penalty
from jaxreg.fitting.problem import Problem
from jaxreg.meter import Advance
from jaxreg.pure.descent import Limits, Method, descend
from jaxreg.pure.task import Data, Form, prepare
from jaxreg.status import Code

CHUNK_CELLS = (2**18, 2**26)  # of X in a call, on a CPU and on an accelerator
CHUNK_PROBLEMS = (64, 4096)
WORTH_COMPILING = 8  # problems
FEW_ITERATIONS = 50  # a problem that needs more is hard, and must not hold up its chunk

# X, y, weights and offset for some problems. An array with no first axis for the problems is shared.
Arrays = Callable[[Int[np.ndarray, " n"]], tuple]
RANKS = (2, 1, 1, 2)


def suits(like: Problem, count: int) -> bool:
    small = is_small_shape(like.rows, like.target.outputs, like.X.shape[1] + 1)
    return small and count >= WORTH_COMPILING and not is_sparse(like.X)


def run(
    like: Problem, arrays: Arrays, places: np.ndarray, penalty: Penalty, limits: Limits, fits: Fits, advance: Advance
) -> Iterator[int]:
    """Put the plain optima in `fits`, and give the places of the rest."""
    form = Form(like.family, like.target.outputs, like.intercept, penalty.standardize, bool(np.any(penalty.l1)))
    device = is_accelerator(default_device())
    size = min(CHUNK_PROBLEMS[device], power_of_two(CHUNK_CELLS[device] // (like.X.size * form.outputs + len(like.X))))
    size = min(size, power_of_two(len(places))) if device else size
    limits = limits._replace(max_iter=min(limits.max_iter, FEW_ITERATIONS))

    def work(chunk: int) -> tuple:
        some = places[chunk * size : (chunk + 1) * size]
        data = Data._make((*map(partial(_staged, size), arrays(some), RANKS), *penalty[:3]))
        return some, *(np.asarray(each)[: len(some)] for each in _solve(form, device, data, limits, len(some)))

    for some, good, *figures in in_rounds(work, -(-len(places) // size)):
        fits.put_converged(some[good], *(each[good] for each in figures))
        advance(int(good.sum()))
        yield from some[~good].tolist()


def _staged(size: int, array: Any, rank: int) -> Any:
    """In float64, where XLA can read it in place, with room for a full chunk."""
    if array is None:
        return None
    shared = array.ndim == rank
    buffer = aligned(array.shape if shared else (size, *array.shape[1:]), np.float64, np.empty)
    buffer[: len(array)], buffer[len(array) :] = array, np.nan
    return buffer


@compiled(static=2)
def _solve(form: Form, abreast: bool, data: Data, limits: Limits, count: Array) -> tuple:
    """On a CPU one problem at a time stays in the cache, and none waits for a slower one."""
    own = {
        name: each for (name, each), rank in zip(data._asdict().items(), RANKS, strict=False) if np.ndim(each) > rank
    }
    size = len(next(iter(own.values())))

    @jax.jit  # so that it is traced once
    def one(i: Array) -> tuple:
        task = prepare(form, data._replace(**{name: each[i] for name, each in own.items()}))
        end = descend(form, Method("newton"), task, limits, patient=False)
        constant = jnp.any((task.tiny + task.rates.ridge + task.rates.lasso == 0)[:-1])  # and has no penalty
        plain = (end.code == Code.CONVERGED) & ~task.one_sided & ~constant
        return plain, *task.restore(form, end.theta), end.cost, end.n_iter

    if abreast:
        return jax.vmap(one)(jnp.arange(size))
    blank = jax.tree.map(lambda each: jnp.zeros((size, *each.shape), each.dtype), one.eval_shape(count))
    return jax.lax.fori_loop(
        0 * count, count, lambda i, found: jax.tree.map(lambda a, b: a.at[i].set(b), found, one(i)), blank
    )
