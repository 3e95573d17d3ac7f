"""Linear, logistic and softmax regression in JAX, with verified gradients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxreg import costs, gradients
    from jaxreg.families import Family, Likelihood
    from jaxreg.fitting.fit import fit
    from jaxreg.fitting.result import Fit
    from jaxreg.gradcheck.check import assert_grad, check_grad, check_hvp
    from jaxreg.gradcheck.report import Report
    from jaxreg.inference.summary import Summary
    from jaxreg.solvers.minimize import Minimum, minimize
    from jaxreg.status import ConvergenceWarning, Status

__all__ = [
    "ConvergenceWarning",
    "Family",
    "Fit",
    "Likelihood",
    "Minimum",
    "Report",
    "Status",
    "Summary",
    "assert_grad",
    "check_grad",
    "check_hvp",
    "costs",
    "fit",
    "gradients",
    "minimize",
]

# Names load on first use, so that `jaxreg --help` does not wait for JAX.
_HOMES = {
    "ConvergenceWarning": "status",
    "Family": "families",
    "Fit": "fitting.result",
    "Likelihood": "families",
    "Minimum": "solvers.minimize",
    "Report": "gradcheck.report",
    "Status": "status",
    "Summary": "inference.summary",
    "assert_grad": "gradcheck.check",
    "check_grad": "gradcheck.check",
    "check_hvp": "gradcheck.check",
    "fit": "fitting.fit",
    "minimize": "solvers.minimize",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jaxreg' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"jaxreg.{name}")
    globals()[name] = getattr(import_module(f"jaxreg.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
