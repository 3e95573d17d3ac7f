"""`jit` for the kernels that the host calls. A user's first call is mostly their compilation."""

from collections.abc import Callable
from functools import partial

import jax

# On a CPU, the default level of 3 makes no kernel faster, and softmax's a third slower.
# LLVM's expensive passes only lengthen the compilation.
OPTIONS = {"xla_backend_optimization_level": 2, "xla_llvm_disable_expensive_passes": True}


def compiled(static: int) -> Callable[[Callable], Callable]:
    """Compile for each value of the first `static` arguments. The result cannot be called under another `jit`."""
    return partial(jax.jit, static_argnums=range(static), compiler_options=OPTIONS)
