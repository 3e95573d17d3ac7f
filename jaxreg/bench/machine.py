"""The hardware and software of a run, and the ceilings that the device reaches in it."""

import os
import platform
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import psutil

from jaxreg.bench import outside
from jaxreg.bench.timing import warm_seconds
from jaxreg.design.workers import THREADS, default_device
from jaxreg.products import contract

PACKAGES = ("jaxreg", "jax", "jaxlib", "numpy", "scipy", "optax", "scikit-learn", "glum", "torch", "cuml")
STREAM_BYTES = {True: 2**29, False: 2**32}  # on a CPU and not: far beyond any cache
MATRIX_SIDE = {True: 2048, False: 8192}


def on_cpu() -> bool:
    return default_device().platform == "cpu"


def describe() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    versions |= {name: found for name in ("adelie", "skglm") if (found := outside.version(name))}
    return {
        "platform": default_device().platform,
        "device": _processor() if on_cpu() else default_device().device_kind,
        "processor": _processor(),
        "cores": os.cpu_count(),
        "threads": THREADS,
        "host_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def _processor() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return platform.processor() or platform.machine()


def free_bytes() -> int:
    """The most that both the host and the device can hold now."""
    host, device = psutil.virtual_memory().available, default_device().memory_stats() or {}
    return min(host, device.get("bytes_limit", host) - device.get("bytes_in_use", 0))


def ceilings() -> dict[str, float]:
    """Bytes a second by the fastest way to stream an array, and operations a second in a matrix product."""
    rows = min(STREAM_BYTES[on_cpu()], free_bytes() // 4) // 4096
    A, v = jnp.ones((rows, 1024), np.float32), jnp.ones(1024, np.float32)
    reads = [partial(jax.jit(jnp.sum), A), partial(jax.jit(partial(contract, "mp,p->m")), A, v)]
    if on_cpu():
        reads.append(partial(np.matmul, np.asarray(A), np.asarray(v)))
    copying = 2 * A.nbytes / warm_seconds(partial(jax.jit(jnp.negative), A), 0.2)
    found = {"bandwidth": max(copying, *(A.nbytes / warm_seconds(read, 0.3) for read in reads))}

    side = MATRIX_SIDE[on_cpu()]
    for dtype in ("float32", "float64"):
        B = jax.random.normal(jax.random.key(0), (side, side), dtype)
        products = [partial(jax.jit(partial(contract, "ij,jk->ik")), B, B)]
        if on_cpu():
            products.append(partial(np.matmul, np.asarray(B), np.asarray(B)))
        found[dtype] = 2 * side**3 / min(warm_seconds(product, 0.3) for product in products)
    return found
