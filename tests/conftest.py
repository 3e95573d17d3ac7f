import os

from hypothesis import HealthCheck, settings

from jaxreg.compiling import OPTIONS

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # pytest's workers already fill the cores
# Most of the suite's time is compilation, so the tests' own functions get the kernels' quicker code generator too.
for option, value in (OPTIONS or {}).items():
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --{option}={str(value).lower()}"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
