"""How people and spreadsheets write numbers, missing values and dates. The patterns suit both Python and Arrow."""

import re
from collections.abc import Iterable

from jaxreg.text import quoted

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "?", "NaN", "nan", "NULL", "null", "<NA>")
MISSING_NUMBER = (*MISSING, "na", "None", ".", "-nan")  # elsewhere these may be levels
NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$"
# With separators, a currency or a per cent sign, and then perhaps with a unit.
DRESSED = r"^[-+(−]?[$€£¥]? ?[-−]?[0-9]+([.,' ][0-9]+)*([eE][-+]?[0-9]+)? ?[%$€£¥]?\)?$"
WITH_UNIT = r"^[-+−]?[0-9]+([.,][0-9]+)* ?[a-zA-Zµ°/²³]{1,6}$"
DATE = r"^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.][0-9]{2}([0-9]{2})?)([ T].*)?$"
GROUPED = {".": r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$", ",": r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?$"}
DECIMAL_COMMA = r"^[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?$"
FEW_LEVELS = 20  # more than these that look like numbers are a measurement


def is_numeric(text: str) -> bool:
    return bool(re.match(NUMBER, text) or re.match(DRESSED, text)) and not re.match(DATE, text)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cells prove, in which case the other one groups thousands."""
    commas = [each for each in cells if "," in each]
    grouped = [each for each in commas if re.match(GROUPED["."], each)]
    if any("." in each or each.count(",") > 1 for each in grouped):
        return "."
    decimal = [each for each in commas if re.match(DECIMAL_COMMA, each) or re.match(GROUPED[","], each)]
    return "," if set(decimal) - set(grouped) else None


def require_no_numbers(name: str, levels: list) -> None:
    """A measurement that is held as text would become an indicator for each value."""
    some = [each for each in levels[:: 1 + len(levels) // 1000] if isinstance(each, str)]
    numeric = [is_numeric(each.strip()) for each in some]
    if len(some) > FEW_LEVELS and sum(numeric) > len(some) / 2:
        stray = "" if all(numeric) else f" apart from {quoted(some[numeric.index(False)])}"
        raise ValueError(
            f"column {quoted(name)} is text, but looks like numbers{stray}; convert it to numbers, or to a categorical type"
        )
