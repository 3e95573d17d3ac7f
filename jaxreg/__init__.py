"""Linear, logistic and softmax regression in JAX, with verified gradients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxreg import costs, gradients
    from jaxreg.batches.bootstrap import Bootstrap, bootstrap
    from jaxreg.batches.cross_validation import CrossValidation, cross_validate
    from jaxreg.batches.fits import Fits
    from jaxreg.batches.many import fit_many
    from jaxreg.batches.path import Path, fit_path
    from jaxreg.families import Family, Likelihood
    from jaxreg.fitting.fit import fit
    from jaxreg.fitting.result import Fit
    from jaxreg.fitting.saved import load
    from jaxreg.gradcheck.check import assert_grad, check_grad, check_hvp
    from jaxreg.gradcheck.report import Report
    from jaxreg.inference.summary import Summary
    from jaxreg.pure.solution import Solution
    from jaxreg.pure.solve import solve
    from jaxreg.solvers.minimize import Minimum, minimize
    from jaxreg.status import ConvergenceWarning, Status
    from jaxreg.tables.sample import parquet

__all__ = [
    "Bootstrap",
    "ConvergenceWarning",
    "CrossValidation",
    "Family",
    "Fit",
    "Fits",
    "Likelihood",
    "Minimum",
    "Path",
    "Report",
    "Solution",
    "Status",
    "Summary",
    "assert_grad",
    "bootstrap",
    "check_grad",
    "check_hvp",
    "costs",
    "cross_validate",
    "fit",
    "fit_many",
    "fit_path",
    "gradients",
    "load",
    "minimize",
    "parquet",
    "solve",
]

# Names load on first use, so that `jaxreg --help` does not wait for JAX.
_HOMES = {
    "Bootstrap": "batches.bootstrap",
    "ConvergenceWarning": "status",
    "CrossValidation": "batches.cross_validation",
    "Family": "families",
    "Fit": "fitting.result",
    "Fits": "batches.fits",
    "Likelihood": "families",
    "Minimum": "solvers.minimize",
    "Path": "batches.path",
    "Report": "gradcheck.report",
    "Solution": "pure.solution",
    "Status": "status",
    "Summary": "inference.summary",
    "assert_grad": "gradcheck.check",
    "bootstrap": "batches.bootstrap",
    "check_grad": "gradcheck.check",
    "check_hvp": "gradcheck.check",
    "cross_validate": "batches.cross_validation",
    "fit": "fitting.fit",
    "fit_many": "batches.many",
    "fit_path": "batches.path",
    "load": "fitting.saved",
    "minimize": "solvers.minimize",
    "parquet": "tables.sample",
    "solve": "pure.solve",
}


def __getattr__(name: str) -> Any:
    if name not in (*__all__, "sklearn"):
        raise AttributeError(f"module 'jaxreg' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"jaxreg.{name}")
    globals()[name] = getattr(import_module(f"jaxreg.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
