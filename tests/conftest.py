import atexit
import gc
import os
import tempfile

from hypothesis import HealthCheck, settings

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # pytest's workers already fill the cores
if "PYTEST_XDIST_WORKER" not in os.environ:
    # Most of the suite's time is compilation. Only the passes over X keep their level of optimisation.
    _flags = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes"
    _flags += " --xla_force_host_platform_device_count=4"
    os.environ["XLA_FLAGS"] = f"{_flags} {os.environ.get('XLA_FLAGS', '')}"
    # The workers share what they compile, in a folder private to this run.
    _compiled = tempfile.TemporaryDirectory()
    atexit.register(_compiled.cleanup)
    os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _compiled.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"

gc.set_threshold(200_000)  # tracing makes many objects that last


def pytest_sessionstart():
    import jaxreg.design.build

    jaxreg.compiling.OPTIONS["xla_backend_optimization_level"] = 0


settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
