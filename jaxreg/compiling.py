"""`jit` for the kernels that the host calls. A user's first call is mostly their compilation."""

from collections.abc import Callable
from functools import partial

import jax

# On a CPU, XLA's older code generator takes half as long, and its code is as fast. JAX 0.11 no longer has it.
OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else None


def compiled(static: int) -> Callable[[Callable], Callable]:
    """Compile for each value of the first `static` arguments. The result cannot be called under another `jit`."""
    return partial(jax.jit, static_argnums=range(static), compiler_options=OPTIONS)
