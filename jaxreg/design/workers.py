"""Threads that work through slabs side by side.

XLA runs one small computation on one core, so a slab to each thread uses every core.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import jax
import numpy as np

MAX_THREADS = 8  # beyond this, the threads queue for the interpreter's lock
ROUND = 4  # jobs for each thread
BLAS_CELLS = 2**14  # on a smaller table no threads start
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(MAX_THREADS, _CORES)

_local = threading.local()
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="jaxreg")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")  # loads the LAPACK that JAX calls too
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def quiet_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its own spin for a while after each call, which slows ours by half."""
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


@contextmanager
def float64_scope(cells: float = np.inf) -> Iterator[None]:
    """Where a design of this size is used. Overflow is for the caller to notice."""
    with jax.enable_x64(True), np.errstate(all="ignore"), quiet_blas() if cells > BLAS_CELLS else nullcontext():
        yield


def default_device() -> Any:
    """The device on which the calling thread's computations run."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def in_rounds[T](work: Callable[[int], T], count: int) -> Iterator[T]:
    """`work(i)` for each i in order. The threads return after a few each, so that Ctrl-C and progress are prompt."""
    for first in range(0, count, ROUND * THREADS):
        size = min(ROUND * THREADS, count - first)
        shares = share_out(lambda share: [work(first + i) for i in share], size)  # noqa: B023
        yield from (shares[i % len(shares)][i // len(shares)] for i in range(size))


def share_out[T](work: Callable[[range], T], count: int) -> list[T]:
    """Deal `range(count)` to the threads, and give their results in a fixed order, so that sums repeat."""
    threads = min(THREADS, count)
    if threads == 1 or getattr(_local, "working", False):
        return [work(range(count))]
    own, shares = _as_worker(work), [range(first, count, threads) for first in range(threads)]
    others = _pool().map(own, shares[1:])
    return [own(shares[0]), *others]


def overlapped[P, T](work: Callable[[P], T], items: Iterable[P]) -> Iterator[T]:
    """`map`, in which the threads work on some items while the caller's reads the next, and hears Ctrl-C."""
    if getattr(_local, "working", False):
        yield from map(work, items)
        return
    own, pending = _as_worker(work), deque()
    try:
        for item in items:
            pending.append(_pool().submit(own, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _as_worker[P, T](work: Callable[[P], T]) -> Callable[[P], T]:
    device = jax.default_device.value

    def in_scope(item: P) -> T:
        # These scopes belong to the thread that entered them.
        with jax.enable_x64(True), jax.default_device(device), np.errstate(all="ignore"):
            _local.working = True
            try:
                return work(item)
            finally:
                _local.working = False

    return in_scope
