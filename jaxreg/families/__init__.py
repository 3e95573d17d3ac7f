"""The built-in models. Each is one loss, and none sees X."""

from jaxreg.families.family import Family
from jaxreg.families.linear import LINEAR
from jaxreg.families.logistic import LOGISTIC
from jaxreg.families.softmax import SOFTMAX

FAMILIES = {family.name: family for family in (LINEAR, LOGISTIC, SOFTMAX)}


def named(name: str) -> Family:
    """The built-in family called `name`."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family is {name!r}, but must be one of {', '.join(map(repr, FAMILIES))}")
    return FAMILIES[name]
