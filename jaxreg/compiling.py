"""`jit` for the kernels that the host calls. A user's first call is mostly their compilation."""

from collections.abc import Callable
from functools import partial

import jax

OPTIONS = {
    "xla_backend_optimization_level": 2,  # the default of 3 makes no kernel faster, and softmax's slower
    "xla_llvm_disable_expensive_passes": True,  # they only lengthen the compilation
    "xla_cpu_prefer_vector_width": 512,  # where the CPU has it
    # A sum of products must stay one loop, which computes while it waits for memory. Split into a tree or handed to
    # a library, it first stores the products, and a pass takes up to twice as long.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}
if jax.__version_info__ <= (0, 12, 2):  # faster, but experimental, and an option that XLA has dropped is an error
    OPTIONS["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
else:
    OPTIONS["xla_disable_hlo_passes"] += ",dot-library-rewriter"


def compiled(static: int) -> Callable[[Callable], Callable]:
    """Compile for each value of the first `static` arguments. The result cannot be called under another `jit`."""
    return partial(jax.jit, static_argnums=range(static), compiler_options=OPTIONS)
