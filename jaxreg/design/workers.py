"""Threads that work through blocks side by side.

XLA runs one small computation on one core. A block to each thread uses every core, and keeps the block in
cache between the two products of a gradient, so that a pass reads X from memory once.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import jax

T = TypeVar("T")

MAX_THREADS = 8  # beyond this, the threads queue for the interpreter's lock
THREADS = min(MAX_THREADS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="jaxreg")


def default_device() -> Any:
    """The device on which the calling thread's computations run."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def share_out(work: Callable[[range], T], count: int) -> Iterator[T]:
    """Deal `range(count)` to the threads, and give their results in a fixed order, so that sums repeat."""
    threads = min(THREADS, count)
    if threads == 1:
        return iter([work(range(count))])
    device = jax.default_device.value

    def in_scope(first: int) -> T:
        # JAX's scopes belong to the thread that entered them.
        with jax.enable_x64(True), jax.default_device(device):
            return work(range(first, count, threads))

    return _pool().map(in_scope, range(threads))
