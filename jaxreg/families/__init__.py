"""The built-in models. Each is one loss, and none sees X."""

from jaxreg.families.custom import pinned
from jaxreg.families.family import Family, Likelihood
from jaxreg.families.gamma import GAMMA
from jaxreg.families.linear import LINEAR
from jaxreg.families.logistic import BINOMIAL, LOGISTIC
from jaxreg.families.poisson import POISSON
from jaxreg.families.probit import PROBIT
from jaxreg.families.softmax import SOFTMAX

__all__ = ["FAMILIES", "GAMMA", "LINEAR", "LOGISTIC", "POISSON", "PROBIT", "SOFTMAX", "Family", "Likelihood", "resolve"]

FAMILIES = {family.name: family for family in (LINEAR, LOGISTIC, SOFTMAX, PROBIT, BINOMIAL, POISSON, GAMMA)}


def resolve(family: str | Family) -> Family:
    """The built-in family of that name, or the user's own."""
    if isinstance(family, Family):
        return family if family in FAMILIES.values() else pinned(family)
    if not isinstance(family, str) or family not in FAMILIES:
        names = ", ".join(map(repr, FAMILIES))
        raise ValueError(f"family is {family!r}, but must be one of {names}, or a jaxreg.Family(loss=...)")
    return FAMILIES[family]
