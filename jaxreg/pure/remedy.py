"""The optimum or, where it is infinite or not unique, the same stand-in that `fit` gives."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxreg.pure.descent import End, Limits, Method, descend, may_separate
from jaxreg.pure.task import Form, Task
from jaxreg.solvers.driver import choose
from jaxreg.solvers.objective import evaluate_block
from jaxreg.status import Code


def reach(form: Form, method: Method, task: Task, limits: Limits) -> tuple[End, Bool[Array, ""]]:
    """Also says whether the tiny ridge was used. Both attempts are one loop, so that the solver compiles once."""
    eps = float(jnp.finfo(task.start.dtype).eps)

    def attempt(carry: tuple) -> tuple:
        plain, _, count = carry
        ridged = task.one_sided | (count > 0)
        end = descend(form, method, with_tiny(task, ridged), limits)
        return choose(count == 0, lambda: end, lambda: plain), end, count + 1

    def is_due(carry: tuple) -> Any:
        plain, _, count = carry
        doubtful = _diverges(plain) | (plain.weak & (plain.code == Code.CONVERGED) & jnp.any(task.tiny > 0))
        return (count == 0) | ((count == 1) & doubtful & ~task.one_sided)

    blank = End(task.start, jnp.zeros((), task.start.dtype), jnp.int32(0), jnp.int32(0), jnp.asarray(False))
    plain, ridged, count = jax.lax.while_loop(is_due, attempt, (blank, blank, 0))

    # Between dependent columns the tiny ridge picks the shortest optimum. If it raised the cost, it did more than that.
    rise = ridged.cost - jnp.sum(task.tiny[None] * ridged.theta**2) / 2 - plain.cost
    harmless = rise <= max(1e-10, 30 * eps) * evaluate_block(form.family, False, task.block, task.start).cost
    saturated = jnp.abs(task.block.times(plain.theta)).max() > -np.log(eps) / 2
    separated = task.one_sided | _diverges(plain) | ((count > 1) & ~harmless & saturated & may_separate(form, task))
    used = separated | ((count > 1) & harmless & (ridged.code == Code.CONVERGED))
    end = choose(used, lambda: ridged, lambda: plain)
    code = jnp.where(separated & ((end.code == Code.CONVERGED) | _diverges(end)), np.int32(Code.SEPARATED), end.code)
    return end._replace(code=code), used


def with_tiny(task: Task, used: Bool[Array, ""]) -> Task:
    return task._replace(rates=task.rates._replace(ridge=task.rates.ridge + jnp.where(used, task.tiny, 0)))


def _diverges(end: End) -> Bool[Array, ""]:
    return (end.code == Code.SEPARATED) | (end.code == Code.DRIFTING)
